"""Pictures of a model and of its results. All but `entities` need matplotlib, which is the extra named `plot`.

Those draw on `ax`, or on a new figure, and return the axes. `model` may also be a fitted estimator.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._core.arrays import Array
from ._core.checks import iterate
from ._core.extras import needs_extra
from ._data.highlighting import Highlighted, highlight
from ._data.texts import check_text
from ._labels.mistakes import word_of
from ._labels.scoring import pair_up
from ._labels.spans import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["confusion_matrix", "entities", "marginals", "training_curve", "transitions"]

_MAX_NAMES = 60  # along one axis
_MAX_NUMBERED = 20  # rows or columns of a table whose cells show their numbers
_LONGEST_NAME = 24


def _matplotlib() -> Any:
    with needs_extra("plot", "matplotlib"):
        import matplotlib.pyplot
    return matplotlib


def _tick_label(name: object) -> str:
    """Make a name printable and short."""
    text = str(name) if str(name).isprintable() else repr(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _inches_for(n_cells: int) -> float:
    """Choose the length of one side of a table."""
    return 0.38 * min(max(n_cells, 6), 40)


def _heat_map(
    ax: Axes | None, table: Array, rows: Sequence[Any], columns: Sequence[Any], scale_label: str, **style: Any
) -> Axes:
    """Draw `table` with a colour bar. `rows` and `columns` are their names, and `style` goes to `imshow`."""
    if ax is None:
        size = (_inches_for(len(columns)) + 2.6, _inches_for(len(rows)) + 1.4)  # with room for the names and the bar
        _, ax = _matplotlib().pyplot.subplots(figsize=size, layout="constrained")
    image = ax.imshow(table, aspect="auto", interpolation="nearest", **style)
    ax.figure.colorbar(image, ax=ax, label=scale_label)
    for axis, names, rotation in ((ax.xaxis, columns, 90), (ax.yaxis, rows, 0)):
        ticks = range(0, len(names), math.ceil(len(names) / _MAX_NAMES))
        texts = [_tick_label(names[tick]) for tick in ticks]
        # Without parse_math=False, text between two dollar signs would be read as a formula.
        axis.set_ticks(ticks, texts, rotation=rotation, parse_math=False, usetex=False)
    return ax


def entities(text: str, entities: Iterable[Any]) -> Highlighted:
    """Show a text with its entities highlighted and labelled. Hovering over one shows its probability.

    Parameters
    ----------
    text : str
        It stays text, whatever characters it has.
    entities : iterable of Entity, or of (start, end, label)
        With offsets in characters. They may overlap. The label None marks an unknown stretch, which is grey.

    Returns
    -------
    picture : object
        A notebook shows it, and `str(picture)` is its HTML.

    Raises
    ------
    ValueError
        If the entities are not of this text.

    Examples
    --------
    >>> from fastcrf import plot
    >>> "<mark" in str(plot.entities("Ana sings.", [(0, 3, "PER")]))
    True
    """
    listed = list(iterate(entities, "entities"))
    if any(isinstance(entity, Span) for entity in listed):
        raise ValueError("a Span counts tokens, and not characters: pass the entities that Model.extract gives")
    return highlight(check_text(text, 0), listed)


def transitions(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each step from one label to the next. Forbidden steps are grey.

    Parameters
    ----------
    model : Model or fitted CRF
        The model whose `transitions` are drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default it is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the picture.

    Examples
    --------
    >>> import fastcrf.plot
    >>> crf = fastcrf.CRF().fit([["Ana", "sings"]], [["NAME", "VERB"]])
    >>> fastcrf.plot.transitions(crf).figure.savefig("transitions.png")
    """
    model = getattr(model, "model_", model)
    scores = np.ma.masked_invalid(model.transitions)
    limit = float(np.abs(scores.filled(0)).max()) or 1
    colours = _matplotlib().colormaps["RdBu"].with_extremes(bad="0.6")
    ax = _heat_map(ax, scores, model.labels, model.labels, "score", cmap=colours, vmin=-limit, vmax=limit)
    ax.set(xlabel="to", ylabel="from", title="Transitions")
    return ax


def training_curve(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the objective after each iteration of training, and any validation scores.

    Parameters
    ----------
    estimator : fitted estimator, or list of dict
        The estimator, or its `history_`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default it is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes of the objective. Validation scores are on a twin of them.

    Raises
    ------
    ValueError
        If there is no history.
    """
    history = getattr(estimator, "history_", estimator)
    if not isinstance(history, list) or not history:
        raise ValueError("training_curve needs a fitted estimator, or its history_")
    if ax is None:
        _, ax = _matplotlib().pyplot.subplots(layout="constrained")
    series = {name: [record[name] for record in history] for name in history[-1]}
    lines = ax.plot(series["iteration"], series["objective"], ".-", label="objective")
    is_steep = max(series["objective"]) > 10 * min(series["objective"]) > 0
    ax.set(xlabel="iteration", ylabel="objective", yscale="log" if is_steep else "linear", title="Training")
    ax.xaxis.set_major_locator(_matplotlib().ticker.MaxNLocator(integer=True))
    score_names = [name for name in series if name.startswith("validation_")]
    if score_names:
        twin = ax.twinx()
        twin.set_ylabel("validation score")
        for number, name in enumerate(score_names, 1):
            lines += twin.plot(series["iteration"], series[name], f"C{number}.-", label=name.replace("_", " "))
        twin.legend(handles=lines, loc="center right")
    return ax


def confusion_matrix(y_true: Iterable[Any], y_pred: Iterable[Any], *, ax: Axes | None = None) -> Axes:
    """Draw the number of tokens for each pair of a true and a predicted label.

    Colour is the share of the true label's row, so that rare labels show too. With up to 20 labels, the cells also show
    their counts.

    Parameters
    ----------
    y_true : iterable of lists
        Each sequence's true labels. A token whose label is None or a set is left out.
    y_pred : iterable of lists
        Each sequence's predicted labels.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default it is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the picture.

    Raises
    ------
    ValueError
        If the two differ in shape, or no token has a true label.

    Examples
    --------
    >>> from fastcrf import plot
    >>> ax = plot.confusion_matrix([["N", "V", "N"]], [["N", "V", "V"]])
    """
    pairs = [
        (true, predicted)
        for true_row, predicted_row in pair_up(y_true, y_pred)
        for true, predicted in zip(true_row, predicted_row, strict=True)
        if not isinstance(true, set | frozenset | None)
    ]
    if not pairs:
        raise ValueError("there is no token with a true label")
    labels = sorted({label for pair in pairs for label in pair}, key=lambda label: (isinstance(label, str), label))
    numbers = {label: number for number, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), int)
    rows = [numbers[true] for true, _ in pairs]
    columns = [numbers[predicted] for _, predicted in pairs]
    np.add.at(counts, (rows, columns), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = _heat_map(ax, shares, labels, labels, "share of the true label", cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="predicted", ylabel="true", title="Confusion matrix")
    if len(labels) <= _MAX_NUMBERED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(column, row, str(counts[row, column]), ha="center", va="center", size=7, color=colour)
    return ax


def marginals(model: Any, sequence: Any, *, words: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Draw each token's probability of each label for one sequence, and mark its best labels.

    Parameters
    ----------
    model : Model or fitted estimator
        The model that labels the sequence.
    sequence : sequence of tokens
        As in `Model.tag`.
    words : sequence of str, default=None
        A name for each token. By default a raw token shows its first column, and any other its position.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default it is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the picture.

    Raises
    ------
    ValueError
        If the sequence is empty, or `words` has another length.
    """
    model = getattr(model, "model_", model)
    if not hasattr(sequence, "shape") and not isinstance(sequence, str):
        sequence = list(sequence)  # it is read more than once
    (table,) = model.predict_marginals([sequence])
    (path,) = model.predict([sequence])
    if words is None:
        words = [word_of(token, position) for position, token in enumerate(sequence)]
    if len(words) != len(table) or len(table) == 0:
        raise ValueError(f"there must be a word for each token, and at least one; got {len(words)} and {len(table)}")
    ax = _heat_map(ax, table.T, model.labels, words, "probability", cmap="Blues", vmin=0, vmax=1)
    ax.plot([model.labels.index(label) for label in path], "o", color="orange", markersize=5)
    ax.set_title("Marginals and the best path")
    return ax
