"""The pool under threads.py. It is apart because `concurrent.futures` is slow to import, and one thread needs none."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")


class Pool(ThreadPoolExecutor):
    """Each of a pool's threads finds its event `is_abandoned` in `this_thread`."""

    def __init__(self, size: int, this_thread: threading.local) -> None:
        self.is_abandoned = threading.Event()
        super().__init__(size, "fastcrf", setattr, (this_thread, "is_abandoned", self.is_abandoned))

    def abandon(self) -> None:
        self.is_abandoned.set()
        self.shutdown(cancel_futures=True)

    @staticmethod
    def wait_for(future: Future[Result]) -> Result:
        """Wait for a result in short spells, because Ctrl-C may land on another thread, and then does not wake this."""
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=0.1)
        return future.result()
