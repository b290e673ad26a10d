"""Finding a cluster, or starting one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from tempfile import TemporaryDirectory

import dask.config
from distributed import Client, LocalCluster, default_client

from .._core.extras import needs_extra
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


@contextmanager
def local_cluster(n_jobs: int | None = -1) -> Iterator[LocalCluster]:
    """Run a cluster on this machine for the length of a `with` block, closed to the machine's other users.

    It listens on loopback, and takes only connections that have its own temporary TLS key. It serves no dashboard,
    logs or metrics, and its files are in a private folder. Its workers import your script, so call this under
    `if __name__ == "__main__":`.

    Parameters
    ----------
    n_jobs : int or None, default=-1
        The number of workers, counted as in `fastcrf.CRF`. Each is a process with one thread.

    Yields
    ------
    cluster : distributed.LocalCluster
        `distributed.Client(cluster)` connects to it, with its key.
    """
    with needs_extra("dask", "cryptography"):
        import cryptography  # noqa: F401

    # Workers import from their scratch folders, which by default lie in one that any user may have made.
    with TemporaryDirectory(dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True) as scratch:
        settings = {
            "temporary-directory": scratch,
            # Dask always opens HTTP ports, which the key does not guard.
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
        }
        with dask.config.set(settings):
            cluster = LocalCluster(
                n_workers=count_threads(n_jobs),
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or else it would take port 8787
                silence_logs=logging.CRITICAL,
                local_directory=scratch,
                config=deepcopy(dask.config.config),  # for workers that start later
            )
        with cluster:
            yield cluster


@contextmanager
def connected(client: Client | None, n_jobs: int | None) -> Iterator[Client]:
    """Give the client that was named, or else the current one, or else that of a new local cluster."""
    if client := client or current_client():
        yield client
        return
    with local_cluster(n_jobs) as cluster, Client(cluster, set_as_default=False, direct_to_workers=True) as own:
        yield own
