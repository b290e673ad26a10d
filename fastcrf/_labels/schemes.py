"""How labels such as B-PER spell spans."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.checks import iterate
from .._core.errors import InputError, Remedy, advised
from .._kernels.contract.chain import Constraints
from .coding import as_label
from .prefixes import ROLES, Tag, prefixes_of

# Each scheme's prefixes for a span's beginning, inside, end, and a span of a single token.
SCHEMES = {"BIO": "BIIB", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}

# conlleval's rule: a label goes on with the span before it, if that is of its kind and their roles are these.
OPEN_ROLES = ("B", "I")
CONTINUING_ROLES = ("I", "E")

MISALIGNED = "-"  # spaCy's label for a token that an entity cuts
MISALIGNED_ADVICE = 'If it marks a token with no known label, write None for it, or read files with unknown="-"'


def check_scheme(scheme: Any) -> str:
    if not isinstance(scheme, str) or scheme not in SCHEMES:
        raise ValueError(f"scheme must be one of {', '.join(SCHEMES)}, not {scheme!r}")
    return scheme


def rewriting(scheme: str, case: str) -> Remedy:
    """Advise rewriting the labels in a scheme."""
    return Remedy(case, {"convert_labels": True}, f"call fastcrf.convert_labels(y, {scheme!r})")


def _foreign_label_error(tags: dict[Any, Tag], label: Any, scheme: str) -> ValueError:
    """Make the error for a label outside the scheme. It advises a conversion only if that would work."""
    if MISALIGNED in tags:
        remedy = Remedy("If it marks a token with no known label", {"unknown": MISALIGNED}, "write None for it")
        return advised(InputError(f"the label {MISALIGNED!r} is not of the {scheme} scheme"), [remedy])
    unread = [label for label, tag in tags.items() if not tag.role]
    if unread:
        return ValueError(f"the label {unread[0]!r} is not of the {scheme} scheme, whose labels are O or have a prefix")
    error = InputError(f"the label {label!r} is not of the {scheme} scheme")
    return advised(error, [rewriting(scheme, "If it is another scheme's")])


def read_tags(labels: Iterable[Any], scheme: str | None = None) -> dict[Any, Tag]:
    listed = list(labels)
    prefixes = prefixes_of(listed, bool(scheme))
    tags = {label: prefixes.read(label) for label in listed}
    for label, tag in tags.items():
        if scheme and tag.role != "O" and tag.letter not in list(SCHEMES[scheme]):
            raise _foreign_label_error(tags, label, scheme)
    return tags


def form_spans(tags: dict[Any, Tag]) -> bool:
    return any(tag.role in ROLES for tag in tags.values())


def continues(before: Tag, tag: Tag) -> bool:
    """Tell whether a tag goes on with the span of the one before, by conlleval's rule."""
    return before.kind == tag.kind and before.role in OPEN_ROLES and tag.role in CONTINUING_ROLES


def find_spans(tags: Sequence[Tag], scheme: str | None = None) -> list[tuple[int, int, Any]]:
    """List the spans as (start, end, kind), as conlleval reads them. With a scheme, only well-formed ones count."""
    spans = []
    start = 0
    for end, tag in enumerate(tags, 1):
        if end < len(tags) and continues(tag, tags[end]):
            continue
        is_formed = tags[start].role in ("B", "S") and (scheme == "BIO" or tag.role in ("E", "S"))
        if tag.role != "O" and (scheme is None or is_formed):
            spans.append((start, end, tag.kind))
        start = end
    return spans


def allowed_transitions(labels: Iterable[str], scheme: str) -> tuple[Array, Array, Array]:
    """Find which labels may follow one another, and which may start and end a sequence, under a scheme.

    A scheme is a way to spell spans with prefixes. In all four, B- begins a span, and O is outside all spans.

    - "BIO": I- goes on with the span.
    - "BIOES": I- is inside it, E- ends it, and S- is a span of a single token.
    - "BILOU": the same, with L- for E- and U- for S-.
    - "BMES": the same, with M- for I-.

    Parameters
    ----------
    labels : iterable of str
        Such as ["O", "B-PER", "I-PER"]. The results are in this order.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}
        The labels' scheme.

    Returns
    -------
    transitions : bool ndarray of shape (n_labels, n_labels)
        Whether a step is allowed, indexed [from, to].
    start, end : bool ndarray of shape (n_labels,)
        Whether a label may be a sequence's first, and its last.

    Raises
    ------
    ValueError
        If a label is not of the scheme.

    Examples
    --------
    >>> import fastcrf
    >>> transitions, start, end = fastcrf.allowed_transitions(["O", "B-PER", "I-PER"], "BIO")
    >>> transitions[0].tolist()  # what may follow O
    [True, True, False]
    """
    listed = list(map(as_label, iterate(labels, "labels")))
    tag_of = read_tags(listed, check_scheme(scheme))
    tags = [tag_of[label] for label in listed]
    start = np.array([tag.role not in CONTINUING_ROLES for tag in tags], bool)
    end = np.array([scheme == "BIO" or tag.role not in OPEN_ROLES for tag in tags], bool)
    joins = np.array([[continues(before, tag) for tag in tags] for before in tags], bool)
    return Constraints(joins | np.outer(end, start), start, end)


def constraints_of(labels: tuple[Any, ...], scheme: str | None) -> Constraints | None:
    return None if scheme is None else Constraints(*allowed_transitions(labels, scheme))
