"""From another tool's list of weights to a model."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._core.limits import MAX_VALUE
from ..._core.strings import Strings
from ..._features.encoders.macros import MacroEncoder
from ..._features.features import Features
from ..._features.templates.templates import MacroTemplates
from ..._kernels.contract.chain import Structure, Support
from ..._kernels.contract.text import EDGE, STATE
from ..._labels.coding import Label
from ..parameters import Parameters, most_dense_rows
from ..scorer import Scorer

# An attribute with this many weights gets a dense row. The files do not say how often an attribute occurs, but one that
# has several labels is usually a frequent one.
DENSE_FROM = 3


class WeightList(NamedTuple):
    """A weight list has weights in any order. A column is a label, or for a bigram previous * L + label."""

    attributes: Array
    columns: Array
    weights: Array

    def select(self, is_kept: Array) -> "WeightList":
        return WeightList(self.attributes[is_kept], self.columns[is_kept], self.weights[is_kept])


def check_weights(weights: Array) -> Array:
    """Convert the weights to float32, and refuse any that is not within the limit."""
    if not (np.abs(weights) <= MAX_VALUE).all():
        raise ValueError(f"a weight is not a number within ±{MAX_VALUE:g}")
    return weights.astype(np.float32)


def as_text(data: bytes, what: str) -> str:
    """Decode UTF-8. An error calls the data `what`."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        shown = data[max(error.start - 20, 0) : error.end + 20]
        raise ValueError(f"{what} must be UTF-8, as the text to tag is, but {shown!r} is not") from None


def arrange(names: Strings, listed: WeightList, n_columns: int) -> tuple[Strings, Support, Array]:
    """Put weights in a model's order, and return the attributes' names, their support, and the weights.

    The attributes with the most weights come first, and those with none are left out. Within each, the columns rise.
    """
    counts = np.bincount(listed.attributes, minlength=names.n_strings)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    new_ids = np.zeros(len(counts), np.int64)
    new_ids[order] = np.arange(len(order))
    keys = new_ids[listed.attributes] * n_columns + listed.columns
    by_key = np.argsort(keys, kind="stable")
    if (np.diff(keys[by_key]) == 0).any():
        raise ValueError("a weight is listed twice")
    n_dense = min(int((counts >= DENSE_FROM).sum()), most_dense_rows(len(keys), n_columns))
    support = Support(bounds_of(counts[order]), listed.columns[by_key].astype(np.int32), n_dense)
    return names.take(order), support, check_weights(listed.weights[by_key])


def macro_model(
    templates: MacroTemplates, labels: tuple[Label, ...], names: list[bytes], unigrams: WeightList, bigrams: WeightList
) -> Scorer:
    """Make the scorer of a model of CRF++ or Wapiti, which is given in those tools' terms.

    `names` lists the observations, which are the strings that templates expand to. A unigram weight is for an
    observation and a label, and a bigram weight for an observation and a pair of adjacent labels.
    """
    n_labels = len(labels)
    bigram_templates = [template for template in templates._parsed_macros if template.on_steps]
    strings = Strings.of(names)
    id_of = {name: number for number, name in enumerate(names)}
    if len(id_of) < len(names):
        raise ValueError("an observation is listed twice")
    check_weights(bigrams.weights)

    # A bigram template without macros gives the same observation at every token, so its weights are plain transitions.
    constant_ids = [id_of.get(template.form, len(names)) for template in bigram_templates if not template.macros]
    n_uses = np.bincount(np.array(constant_ids, np.int64), minlength=len(names))
    transitions = np.zeros(n_labels**2)
    np.add.at(transitions, bigrams.columns, n_uses[bigrams.attributes] * bigrams.weights)

    # An observation is an edge attribute if it begins as a template with macros does, which might then expand to it.
    prefixes = tuple({template.form.partition(b"%")[0] for template in bigram_templates if template.macros})
    is_edge = np.array([name.startswith(prefixes) for name in names], bool)

    state_names, states, state_weights = arrange(strings, unigrams, n_labels)
    edge_names, edges, edge_weights = arrange(strings, bigrams.select(is_edge[bigrams.attributes]), n_labels**2)
    encoder = MacroEncoder(templates, len(templates.names), {STATE: state_names, EDGE: edge_names}, takes_more=True)
    weights = np.concatenate([state_weights, edge_weights, check_weights(transitions)])
    structure = Structure(n_labels, states, edges if len(edge_weights) else None)
    return Scorer(Features(encoder), Parameters(labels, None, structure, weights))
