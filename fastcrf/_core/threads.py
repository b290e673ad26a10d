"""Python threads over kernels that release the GIL. No thread outlives its call, so a process may fork."""

import numbers
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

    from .pool import Pool

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_THREADS = 256

_this_thread = threading.local()


def raise_if_abandoned() -> None:
    """Raise CancelledError if this thread's pool has been abandoned.

    Ctrl-C reaches only the main thread, so long work on the others calls this now and then.
    """
    is_abandoned = getattr(_this_thread, "is_abandoned", None)
    if is_abandoned and is_abandoned.is_set():
        from concurrent.futures import CancelledError

        raise CancelledError


def _new_pool(size: int) -> "Pool":
    from .pool import Pool

    return Pool(size, _this_thread)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")


def _count_cores() -> int:
    try:
        import joblib
    except ImportError:  # as in an install for serving
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return joblib.cpu_count()


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does. None is one thread, unless the program has configured joblib otherwise."""
    if n_jobs is None:
        joblib = sys.modules.get("joblib")
        n_jobs = joblib.effective_n_jobs(None) if joblib else 1
    if n_jobs > 0:
        return min(n_jobs, MAX_THREADS)
    limit = os.environ.get("OMP_NUM_THREADS", "")  # how joblib tells a worker its share of the cores
    cores = min(_count_cores(), int(limit) if limit.isdecimal() else MAX_THREADS)
    return max(cores + 1 + n_jobs, 1)


class ThreadTeam:
    """A team runs one job on each thread, the caller's included. Long jobs watch `stopping`, so Ctrl-C is prompt."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.stopping = False
        self._helpers = _new_pool(max(size - 1, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping = True
        self._helpers.abandon()

    def run(self, work: Callable[[int], Result], n_jobs: int | None = None) -> list[Result]:
        others = [self._helpers.submit(work, number) for number in range(1, n_jobs or self.size)]
        return [work(0), *(self._helpers.wait_for(other) for other in others)]

    def run_together(self, work: Callable[[int], None], n_jobs: int, abort: Callable[[], None]) -> None:
        """Run jobs that wait for each other. If one fails, `abort` makes the others raise CancelledError."""
        from concurrent.futures import CancelledError

        def work_or_abort(number: int) -> CancelledError | None:
            try:
                work(number)
            except CancelledError as error:  # it must not hide the error of the job that failed
                abort()
                return error
            except BaseException:
                abort()
                raise
            return None

        try:
            for error in filter(None, self.run(work_or_abort, n_jobs)):
                raise error
        except BaseException:  # it may have come before the caller's own job began
            abort()
            raise

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Do all the jobs, and list their results in order.

        Each thread takes the next job when it is free. An error is that of the first job that failed.
        """
        waiting = deque(enumerate(jobs))
        results: list[Any] = [None] * len(jobs)
        errors: dict[int, Exception] = {}

        def take_jobs(_: int) -> None:
            with suppress(IndexError):  # none is left
                while not (self.stopping or errors):
                    number, job = waiting.popleft()
                    try:
                        results[number] = work(job)
                    except Exception as error:
                        errors[number] = error

        self.run(take_jobs, max(min(self.size, len(jobs)), 1))
        if errors:
            raise errors[min(errors)]
        return results


def _until_error(jobs: Iterable[Job], errors: list[Exception]) -> Iterator[Job]:
    try:
        yield from jobs
    except Exception as error:
        errors.append(error)


def map_in_order(work: Callable[[Job], Result], jobs: Iterable[Job], n_jobs: int | None) -> Iterator[Result]:
    """Do jobs on threads, and yield their results in order.

    The jobs are drawn on the calling thread, and only a few ahead of the results. An error in drawing one comes after
    the results of those before it, as it would on one thread.
    """
    check_jobs(n_jobs)
    errors: list[Exception] = []
    jobs = _until_error(jobs, errors)
    first = list(islice(jobs, 0 if n_jobs == 1 else 2))
    n_threads = count_threads(n_jobs) if len(first) == 2 else 1
    jobs = chain(first, jobs)
    yield from map(work, jobs) if n_threads == 1 else _map_on_threads(work, jobs, n_threads)
    if errors:
        raise errors.pop()


def _map_on_threads(work: Callable[[Job], Result], jobs: Iterable[Job], n_threads: int) -> Iterator[Result]:
    pool = _new_pool(n_threads)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * n_threads:
                yield pool.wait_for(pending.popleft())
        while pending:
            yield pool.wait_for(pending.popleft())
    finally:
        pool.abandon()
