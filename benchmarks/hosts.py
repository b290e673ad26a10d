"""A cluster of several hosts, which are network namespaces of this machine. It needs Linux, root and iproute2.

The hosts reach nothing but each other. Each has a TUN device, and a relay here delays and counts all packets.
"""

import fcntl
import json
import os
import selectors
import struct
import subprocess
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from distributed import Client
from sklearn.exceptions import ConvergenceWarning

from fastcrf.dask import DaskCRF, read_conll
from fastcrf.dask._passes import ClusterShards

from .bench import Bench
from .jobs import CHUNK
from .release_training import copied
from .timing import check, duration, megabytes, record

N_WORKERS = 4
N_PARTITIONS = 8
DELAYS = (0.0005, 0.01)  # seconds, each way
NETWORK = "10.77.0."
SCHEDULER = f"tcp://{NETWORK}1:8786"
TUNSETIFF, TUN_WITHOUT_HEADERS = 0x400454CA, 0x1001


class Relay(threading.Thread):
    """A relay passes each packet to the host whose number ends its address, after a delay."""

    def __init__(self, devices: dict[int, int], delay: float) -> None:
        super().__init__(daemon=True)
        self.devices, self.delay = devices, delay
        self.n_bytes = 0
        self.is_running = True

    def run(self) -> None:
        waiting: deque[tuple[float, bytes]] = deque()
        selector = selectors.SelectSelector()  # epoll would round the delay up to a millisecond
        for device in self.devices.values():
            selector.register(device, selectors.EVENT_READ)
        while self.is_running:
            for key, _ in selector.select(waiting[0][0] - time.perf_counter() if waiting else 0.1):
                waiting.append((time.perf_counter() + self.delay, os.read(key.fd, 1 << 16)))
            while waiting and waiting[0][0] <= time.perf_counter():
                packet = waiting.popleft()[1]
                if packet[0] >> 4 == 4 and packet[19] in self.devices:
                    self.n_bytes += os.write(self.devices[packet[19]], packet)


def _name(host: int) -> str:
    return f"crf{os.getpid()}-{host}"


@contextmanager
def _host(host: int) -> Iterator[int]:
    name = _name(host)
    subprocess.run(["ip", "netns", "add", name], check=True)
    device = os.open("/dev/net/tun", os.O_RDWR)
    try:
        fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADERS))
        subprocess.run(["ip", "link", "set", name, "netns", name], check=True)
        commands = (
            f"link set lo up\naddr add {NETWORK}{host}/24 dev {name}\nlink set {name} mtu 65000 txqueuelen 5000 up\n"
        )
        subprocess.run(["ip", "-n", name, "-batch", "-"], input=commands, text=True, check=True)
        yield device
    finally:
        os.close(device)
        subprocess.run(["ip", "netns", "delete", name], check=True)


@contextmanager
def _running(host: int, *arguments: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    command = ["ip", "netns", "exec", _name(host), sys.executable, "-m", *arguments]
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def hosts(bench: Bench) -> None:
    """For each delay: the bytes on all links and the time of a pass, as the medians of a fit's first passes."""
    path, objectives = copied(bench, "chunk").resolve(), []
    for delay in DELAYS:
        with ExitStack() as stack:
            scratch = stack.enter_context(TemporaryDirectory())
            relay = Relay({host: stack.enter_context(_host(host)) for host in range(1, N_WORKERS + 3)}, delay)
            relay.start()
            stack.callback(lambda relay=relay: (setattr(relay, "is_running", False), relay.join()))
            quiet = {"stderr": subprocess.DEVNULL}
            stack.enter_context(
                _running(1, "distributed.cli.dask_scheduler", "--host", f"{NETWORK}1", "--no-dashboard", **quiet)
            )
            for host in range(3, N_WORKERS + 3):
                options = (
                    "--host",
                    f"{NETWORK}{host}",
                    "--nthreads",
                    "1",
                    "--no-nanny",
                    "--no-dashboard",
                    "--local-directory",
                    scratch,
                )
                stack.enter_context(_running(host, "distributed.cli.dask_worker", SCHEDULER, *options, **quiet))
            client = stack.enter_context(_running(2, __name__, str(path), stdout=subprocess.PIPE))
            marks = [(json.loads(line), time.perf_counter(), relay.n_bytes) for line in client.stdout]
        (fit, _, _), begins, ends = marks[-1], marks[:-1:2], marks[1::2]
        check(fit["algorithm"] == "dual" and len(ends) >= 8, "the passes are those of dual ascent")
        objectives.append(fit["objective"])
        seconds, n_bytes = (median(end[k] - begin[k] for begin, end in zip(begins, ends, strict=True)) for k in (1, 2))
        record(duration(delay), megabytes(n_bytes), duration(seconds))
    check(len(set(objectives)) == 1, "the delay changes no bit")


def _fit(path: str) -> None:
    """Be the client, and print a line before and after each pass."""
    run_pass = ClusterShards.run_pass

    def marked(*arguments: Any) -> None:
        print("null", flush=True)
        run_pass(*arguments)
        print("null", flush=True)

    with (
        Client(SCHEDULER, timeout=120, direct_to_workers=True) as client,
        mock.patch.object(ClusterShards, "run_pass", marked),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        client.wait_for_workers(N_WORKERS)
        crf = DaskCRF(CHUNK.templates, c2=CHUNK.c2, max_iter=2).fit(
            read_conll(path, blocksize=os.path.getsize(path) // N_PARTITIONS + 1)
        )
        print(json.dumps(crf.history_[-1]))


if __name__ == "__main__":
    _fit(sys.argv[1])
