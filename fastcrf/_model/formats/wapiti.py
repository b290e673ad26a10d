"""Wapiti's text model: a header, then templates, labels and observations as counted strings, then the weights."""

import re

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._features.templates.templates import MacroTemplates
from ..._labels.coding import check_labels
from ..scorer import Scorer
from .assembly import WeightList, as_text, macro_model

START = b"#mdl#"

_HEADER = re.compile(rb"#mdl#(?:(\d)#)?(\d{1,12})")  # the type of model, where 2 is a CRF; the number of weights
_READER = re.compile(rb"#rdr#(\d{1,9})/\d+(?:/(\d))?")  # the number of templates; a flag that is 0 for a CRF
_TABLE = re.compile(rb"#qrk#(\d{1,9})")  # the number of strings that follow
_STRING = re.compile(rb"(\d{1,9}):(.*),")  # its length in bytes; the string
_HEXADECIMAL = rb"0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)(?:p[-+]?\d{1,4})?"
_DECIMAL = rb"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,4})?"
# Its index; its value, in either form that C's scanf reads.
_WEIGHT = re.compile(rb"\s*(\d{1,18})=\s*([-+]?(?:%s|%s))\s*" % (_HEXADECIMAL, _DECIMAL), re.IGNORECASE)


class _Lines:
    """A line reader hands out a file's lines in order."""

    def __init__(self, text: bytes) -> None:
        self.lines = text.split(b"\n")[:-1]  # every line ends in a line feed
        self.n_read = 0

    def take(self, pattern: re.Pattern[bytes], what: str) -> re.Match[bytes]:
        """Read the next line, which must match. An error says that it should be `what`."""
        self.n_read += 1
        found = pattern.fullmatch(self.lines[self.n_read - 1]) if self.n_read <= len(self.lines) else None
        if not found:
            raise ValueError(f"line {self.n_read} should be {what}: it is cut short or altered")
        return found

    def strings(self, count: int) -> list[bytes]:
        strings = []
        for _ in range(count):
            size, string = self.take(_STRING, "a counted string").groups()
            if int(size) != len(string):
                raise ValueError(f"line {self.n_read} has a string of {len(string)} bytes, but counts {int(size)}")
            strings.append(string)
        return strings

    def table(self) -> list[bytes]:
        """Read a count, and then so many strings."""
        count = int(self.take(_TABLE, "#qrk# and a count")[1])
        return self.strings(count)


def _check_observations(names: list[bytes], templates: MacroTemplates) -> None:
    """Refuse observations that are not UTF-8, and so could never match.

    The exception is the macro %m, which may cut a character.
    """
    pairs = zip(templates._parsed_macros, templates.templates, strict=True)
    excused = tuple(parsed.form.partition(b"%")[0] for parsed, text in pairs if "%m" in text.lower())
    as_text(b"\n".join(name for name in names if not name.startswith(excused)), "its observations")


def _read_weights(lines: _Lines, n_weights: int) -> tuple[Array, Array]:
    """Read the rest of the file: each weight's index, and its value."""
    rows = [lines.take(_WEIGHT, "INDEX=VALUE").groups() for _ in range(n_weights)]
    if any(line.strip() for line in lines.lines[lines.n_read :]):
        raise ValueError(f"it has more than the {n_weights} weights that its header counts")
    try:
        weights = np.array(
            [float.fromhex(value.decode()) if b"x" in value.lower() else float(value) for _, value in rows]
        )
    except OverflowError:
        raise ValueError("a weight is out of range") from None
    return np.array([int(index) for index, _ in rows], np.int64), weights


def _split_weights(indices: Array, weights: Array, names: list[bytes], n_labels: int) -> tuple[WeightList, WeightList]:
    """Separate the unigram weights from the bigram weights.

    The indices run through the observations in order. One that begins with u has a weight for each label, one that
    begins with b for each pair of labels, and one that begins with * has first the one and then the other.
    """
    n_unigrams = np.array([n_labels if name.startswith((b"u", b"*")) else 0 for name in names], np.int64)
    n_bigrams = np.array([n_labels**2 if name.startswith((b"b", b"*")) else 0 for name in names], np.int64)
    bounds = bounds_of(n_unigrams + n_bigrams)
    if indices.max(initial=-1) >= bounds[-1] or len(np.unique(indices)) < len(indices):
        raise ValueError("a weight's index is repeated or out of range")
    owners = np.searchsorted(bounds, indices, "right") - 1
    places = indices - bounds[owners]
    is_unigram = places < n_unigrams[owners]
    unigrams = WeightList(owners, places, weights).select(is_unigram)
    bigrams = WeightList(owners, places - n_unigrams[owners], weights).select(~is_unigram)
    return unigrams, bigrams


def read(text: bytes) -> Scorer:
    lines = _Lines(text)
    kind, n_weights = lines.take(_HEADER, "Wapiti's header").groups()
    n_templates, by_line = lines.take(_READER, "#rdr# and counts").groups()
    if kind not in (None, b"2") or by_line not in (None, b"0"):
        raise ValueError("it is a Wapiti maxent model or MEMM, and not a CRF")
    if not int(n_templates):
        raise ValueError("it is a Wapiti model that was trained without templates, which fastcrf cannot read")
    patterns = [as_text(pattern, "its templates") for pattern in lines.strings(int(n_templates))]
    templates = MacroTemplates._from_texts(patterns, "wapiti")
    labels = check_labels(as_text(label, "its labels") for label in lines.table())
    names = lines.table()
    _check_observations(names, templates)
    indices, weights = _read_weights(lines, int(n_weights))
    unigrams, bigrams = _split_weights(indices, weights, names, len(labels))
    return macro_model(templates, labels, names, unigrams, bigrams)
