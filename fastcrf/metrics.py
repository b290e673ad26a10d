"""Scores of predicted labels and spans. Labels spell spans as conlleval reads them, unless `scheme` is strict."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from ._core.strings import shown as _shown
from ._labels import mistakes as _mistakes
from ._labels import scoring as _scoring
from ._labels.scoring import Rows as _Rows

__all__ = ["errors", "report", "scores", "sequence_accuracy", "span_f1", "token_accuracy"]


def token_accuracy(y_true: _Rows, y_pred: _Rows) -> float:
    """Compute the share of tokens with the right label.

    Parameters
    ----------
    y_true : iterable of lists
        Each sequence's true labels. A token whose label is None is left out, and a set accepts any of its members.
    y_pred : iterable of lists
        Each sequence's predicted labels.

    Returns
    -------
    accuracy : float
        From 0 to 1. It is 0 if there is no token to score.

    Raises
    ------
    ValueError
        If the two differ in their number of sequences, or in a sequence's length.

    Examples
    --------
    >>> from fastcrf.metrics import token_accuracy
    >>> token_accuracy([["N", "V"], ["N", "N"]], [["N", "V"], ["N", "V"]])
    0.75
    """
    return _scoring.token_accuracy(_scoring.pair_up(y_true, y_pred))


def sequence_accuracy(y_true: _Rows, y_pred: _Rows) -> float:
    """Compute the share of sequences with no wrong label.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `token_accuracy`.

    Returns
    -------
    accuracy : float
        From 0 to 1. It is 0 if there are no sequences.

    Examples
    --------
    >>> from fastcrf.metrics import sequence_accuracy
    >>> sequence_accuracy([["N", "V"], ["N", "N"]], [["N", "V"], ["N", "V"]])
    0.5
    """
    return _scoring.sequence_accuracy(_scoring.pair_up(y_true, y_pred))


def span_f1(y_true: _Rows, y_pred: _Rows, *, scheme: str | None = None) -> float:
    """Compute F1 over all spans, where a predicted span is right only if both its ends and its kind are.

    The labels B-PER, I-PER are one span of the kind PER, and O is outside all spans. Any other label with no prefix is
    a span of one token. Labels that are all written as B_PER, as b-per or in GROBID's way are read as spans too.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        Each sequence's true labels, and its predicted ones. A token whose true label is None is left out.
        Or both have each sequence's spans, as `Entity`, `Span` or (start, end, label). They may overlap. A true one
        whose label is None marks an unknown stretch, and a wrong prediction that touches it is left out.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}, default=None
        Only spans that are well formed in this scheme count. By default spans are read as the CoNLL scorer conlleval
        reads them, so that I-PER may begin one too.

    Returns
    -------
    f1 : float
        The harmonic mean of precision, the share of predicted spans that are right, and recall, the share of true spans
        that are found. It is 0 if there are no spans.

    Raises
    ------
    ValueError
        If the two differ in shape, a true label is a set, or a label is not of the scheme.

    Warns
    -----
    UserWarning
        If `scheme` leaves true spans out.

    Examples
    --------
    >>> from fastcrf.metrics import span_f1
    >>> span_f1([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    0.5
    >>> span_f1([[(0, 6, "PER"), (10, 14, "LOC")]], [[(0, 3, "PER"), (10, 14, "LOC")]])
    0.5
    """
    comparison = _scoring.compare(y_true, y_pred, scheme)
    by_kind = _scoring.count_spans(comparison.spans)
    if comparison.lengths and any(isinstance(kind, Integral) for kind in by_kind):
        problem = "integer labels carry no prefixes such as B-, and so spell no spans"
        raise ValueError(f"{problem}. Name them first, as in [[names[k] for k in row] for row in y]")
    return _scoring.total(by_kind).scores()["f1"]


def report(y_true: _Rows, y_pred: _Rows, *, scheme: str | None = None) -> str:
    """Make a table of precision, recall and F1 for each kind of span, or for each label where labels have no prefixes.

    Parameters
    ----------
    y_true, y_pred, scheme
        As in `span_f1`.

    Returns
    -------
    table : str
        A row for each kind, and one for all spans together. The support is the number of true spans.

    Examples
    --------
    >>> from fastcrf.metrics import report
    >>> print(report([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]]))
           precision  recall      f1  support
    LOC       1.0000  1.0000  1.0000        1
    PER       0.0000  0.0000  0.0000        1
    (all)     0.5000  0.5000  0.5000        2
    """
    by_kind = _scoring.count_spans(_scoring.compare(y_true, y_pred, scheme).spans)
    rows = [(_shown(kind), counts) for kind, counts in by_kind.items()]
    rows.append(("(all)", _scoring.total(by_kind)))
    width = max(len(name) for name, _ in rows)
    heading = f"{'':{width}}  precision  recall      f1  support"
    template = "{name:{width}}  {precision:9.4f}  {recall:6.4f}  {f1:6.4f}  {support:7d}"
    lines = [template.format(name=name, width=width, **counts.scores()) for name, counts in rows]
    return "\n".join([heading, *lines])


def scores(y_true: _Rows, y_pred: _Rows, *, scheme: str | None = None) -> dict[Any, dict[str, float]]:
    """Compute precision, recall and F1 for each kind of span, or for each label where labels have no prefixes.

    Parameters
    ----------
    y_true, y_pred, scheme
        As in `span_f1`.

    Returns
    -------
    scores : dict of dicts
        For each kind: its "precision", "recall", "f1", and "support", which is the number of true spans. The key
        "micro" has the same for all spans together, and "macro" has the mean of the kinds' scores.

    Raises
    ------
    ValueError
        As `span_f1` does, and if a kind is itself named "micro" or "macro".

    Examples
    --------
    >>> from fastcrf.metrics import scores
    >>> found = scores([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    >>> found["LOC"], found["micro"]["f1"]
    ({'precision': 1.0, 'recall': 1.0, 'f1': 1.0, 'support': 1}, 0.5)
    """
    by_kind = _scoring.count_spans(_scoring.compare(y_true, y_pred, scheme).spans)
    if clashes := sorted(by_kind.keys() & {"micro", "macro"}):
        raise ValueError(f"the label {clashes[0]!r} has the name of an average: rename it, or use report")
    micro = _scoring.total(by_kind).scores()
    table = {kind: counts.scores() for kind, counts in by_kind.items()}
    means = {name: _scoring.ratio(sum(each[name] for each in table.values()), len(table)) for name in micro}
    return table | {"micro": micro, "macro": means | {"support": micro["support"]}}


def errors(X: Iterable[Any], y_true: _Rows, y_pred: _Rows) -> list[dict[str, Any]]:
    """List the spans that the predictions get wrong, each with the words around it.

    Parameters
    ----------
    X : iterable
        The texts, for spans of characters, or else each sequence's tokens.
    y_true, y_pred
        As in `span_f1`.

    Returns
    -------
    errors : list of dict
        In order, so that `pandas.DataFrame(errors)` is a table of them. Each has these keys:

        - "sequence": its number in X.
        - "kind": "wrong label" for a predicted span with a true one's ends, and "wrong ends" for one that overlaps a
          true one otherwise. Any other is "spurious", and a true span that none of these overlaps is "missed".
        - "true" and "predicted": (start, end, label), or None.
        - "true_text" and "predicted_text": what they cover, or None.
        - "context": the words around, with the two spans in brackets.

    Raises
    ------
    ValueError
        As `span_f1` does, and if X does not fit the labels or spans.

    Examples
    --------
    >>> from fastcrf.metrics import errors
    >>> (error,) = errors(["To San Marino."], [[(3, 13, "LOC")]], [[(7, 13, "LOC")]])
    >>> error["kind"], error["predicted_text"], error["context"]
    ('wrong ends', 'Marino', 'To [San Marino].')
    """
    return list(_mistakes.list_mistakes(X, _scoring.compare(y_true, y_pred, None)))
