"""Finding a cluster, or starting one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, LocalCluster, default_client

from .._core.threads import count_threads


def current_client() -> Client | None:
    try:
        return default_client()
    except ValueError:
        return None


def worker_threads(client: Client) -> list[str | None]:
    """List each thread's worker, with the workers taking turns."""
    counts = client.nthreads()
    return [worker for turn in range(max(counts.values(), default=0)) for worker in counts if turn < counts[worker]]


def local_cluster(n_jobs: int | None) -> LocalCluster:
    return LocalCluster(
        n_workers=count_threads(n_jobs),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # even with no dashboard, it would take port 8787
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def local_client(n_jobs: int | None) -> Iterator[Client]:
    with local_cluster(n_jobs) as cluster, Client(cluster, set_as_default=False, direct_to_workers=True) as client:
        yield client
