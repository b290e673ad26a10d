"""python -m tools.fuzz ROUNDS [MODEL ...]: runs every fuzzer at length, on POSIX, with 5 seconds for each input and
3 GiB of address space."""

import faulthandler
import resource
import signal
import sys
from functools import partial
from pathlib import Path

from tests.support.fuzz import files, objects, pictures

targets = files.targets() | {path: (Path(path).read_bytes(), files.use_model) for path in sys.argv[2:]}
runs = {name: partial(files.fuzz, *target) for name, target in targets.items()} | objects.FUZZERS
runs["pictures"] = pictures.fuzz
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
faulthandler.register(signal.SIGALRM, chain=True)  # says where the time went
for name, run in runs.items():
    print(name, dict(run(int(sys.argv[1]), 1, lambda: signal.alarm(5))), flush=True)
    signal.alarm(0)
