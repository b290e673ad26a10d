"""Damages model files, and checks that each gives a working model or a ValueError.

    python -m tests.fuzz ROUNDS [MODEL ...]

runs it at length, on POSIX, with 2 GiB of address space and 5 seconds for each file."""

import random
import re
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import fastcrf
from fastcrf._loading import from_bytes

CRFPP = b"""version: 100\ncost-factor: 1\nmaxid: 12\nxsize: 1\n\nN\nV\n\nU:%x[0,0]\nB\nB:%x[0,0]\n
4 B\n8 B:b\n0 U:a\n2 U:b\n\n1\n0\n0\n0.5\n0\n-2\n0.25\n0\n0\n4\n0\n0\n"""
WAPITI = b"""#mdl#2#5\n#rdr#2/0/0\n1:b,\n14:*:%m[0,0,"\\l"],\n#qrk#2\n1:N,\n1:V,\n#qrk#3\n3:*:a,\n1:b,\n3:*:b,
0=0x1p+0\n7=-0x1p+1\n8=0x1p-2\n11=0x1p-1\n13=0x1p+2\n"""
TEXT_MODELS = {"crf++": CRFPP, "wapiti": WAPITI}
NUMBERS = [0, 1, 2, 12, 255, 8193, 2**16, 2**31 - 1, 2**31, 2**32 - 1]
WORDS = [b"-1", b"nan", b"inf", b"1e999", b"9" * 30, b"0x1p+9999", b"", b"\xff", b"\n\n", b"%x[99999999,0]"]


def samples():
    model = fastcrf.CRF("attributes").fit([[["a"], ["b", "c"], ["a", "d"]]], [["N", "V", "A"]]).model_
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"), format="crfsuite")
        return TEXT_MODELS | {"crfsuite": path.read_bytes(), "fastcrf": model._to_bytes()}


def damaged(original, draw):
    data, filled = bytearray(original), np.flatnonzero(np.frombuffer(original, np.uint8))
    for _ in range(draw.choice([1, 1, 2, 5])):
        at, kind = int(draw.choice(filled[: draw.choice([60, 400, None])])), draw.randrange(5)
        if kind == 0:
            data[at : at + 1] = draw.randbytes(1)
        elif kind == 1:
            data[at : at + 4] = draw.choice(NUMBERS).to_bytes(4, "little")
        elif kind == 2 and (digits := re.search(rb"\d+", data[at:])):
            data[at + digits.start() : at + digits.end()] = draw.choice([*WORDS, *(b"%d" % n for n in NUMBERS)])
        elif kind == 3:
            del data[at : at + draw.choice([1, 8, 100])]
        else:
            data[at:at] = original[(start := draw.randrange(len(original))) : start + draw.choice([1, 8, 100])]
    return bytes(data)


def fuzz(original, n_rounds, seed, before_each=lambda: None):
    draw, outcomes = random.Random(seed), Counter()
    for _ in range(n_rounds):
        data = damaged(original, draw)
        before_each()
        try:
            model = from_bytes(data, "the file")
        except ValueError:
            outcomes["refused"] += 1
            continue
        width = getattr(model._parameters.encoder, "n_columns", None)
        x = [(word,) * width if width else [word] for word in "abc"]
        assert len(model.tag(x)) == 3
        assert np.allclose(model.predict_marginals([x])[0].sum(axis=1), 1, atol=1e-4)
        outcomes["loaded"] += 1
    return outcomes


if __name__ == "__main__":
    import resource

    files = samples() | {path: Path(path).read_bytes() for path in sys.argv[2:]}
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    for name, original in files.items():
        print(name, dict(fuzz(original, int(sys.argv[1]), 1, lambda: signal.alarm(5))), flush=True)
