"""Tells other tools' models apart by their first bytes."""

from ..scorer import Scorer
from . import crfpp, crfsuite, wapiti

BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def begins_as_foreign(data: bytes) -> bool:
    """Tell whether some bytes are the beginning of another tool's model."""
    return data.removeprefix(BYTE_ORDER_MARK).startswith(
        (crfsuite.MAGIC, crfpp.BINARY_START, crfpp.START, wapiti.START)
    )


def read_foreign(data: bytes) -> Scorer | None:
    """Read another tool's model, or return None if the file does not begin as one."""
    if data.startswith(crfsuite.MAGIC) and data[8:12] == crfsuite.KIND:
        return crfsuite.to_scorer(crfsuite.unpack(data))
    if data.startswith(crfpp.BINARY_START):
        raise ValueError("it is a binary CRF++ model; load the text one, which crf_learn -t writes beside it")
    for module in (crfpp, wapiti):
        if data.startswith((module.START, BYTE_ORDER_MARK + module.START)):
            text = data.removeprefix(BYTE_ORDER_MARK).replace(b"\r\n", b"\n")
            return module.read(text)
    return None
