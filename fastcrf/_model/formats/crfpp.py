"""The text model of CRF++, which `crf_learn -t` writes.

It has five sections, with blank lines between: a header, labels, templates, observations and weights. An observation is
a string that a template expands to, and its line begins with the index of its first weight. A unigram observation (U)
has a weight for each label, and a bigram observation (B) for each pair of labels.
"""

import io
import re

import numpy as np

from ..._core.arrays import Array, bounds_of, gather_runs, owners_of
from ..._features.templates.templates import MacroTemplates
from ..._labels.coding import check_labels
from ..scorer import Scorer
from .assembly import WeightList, as_text, check_weights, macro_model

START = b"version: "
BINARY_START = b"d\0\0\0\0\0\0\0\0\0\0\0\0\0\xf0\x3f"  # version 100, type 0, cost factor 1.0

_HEADER = re.compile(rb"version: 100\ncost-factor: (\S+)\nmaxid: (\d{1,12})\nxsize: \d+")
_OBSERVATION = re.compile(rb"^(\d{1,12}) ([UB].*)$", re.MULTILINE)


def _nonzero_weights(observations: Array, bounds: Array, weights: Array) -> WeightList:
    """List the weights of these observations that are not 0.

    Observation k has the weights from `bounds[k]` up to `bounds[k + 1]`.
    """
    indices, counts = gather_runs(bounds, observations)
    owners = observations[owners_of(bounds_of(counts))]
    columns = indices - bounds[owners]
    is_kept = weights[indices] != 0
    return WeightList(owners[is_kept], columns[is_kept], weights[indices[is_kept]])


def read(text: bytes) -> Scorer:
    sections = text.split(b"\n\n", 4)
    header = _HEADER.fullmatch(sections[0])
    if len(sections) < 5 or not header or not text.endswith(b"\n"):
        raise ValueError("it begins as a CRF++ text model, but it is cut short, altered, or not of version 100")
    cost_factor, n_weights = header.groups()
    _, label_section, template_section, observation_section, weight_section = sections
    labels = check_labels(as_text(label_section, "its labels").split("\n"))
    templates = MacroTemplates._from_texts(as_text(template_section, "its templates").split("\n"), "crf++")

    as_text(observation_section, "its observations")
    rows = _OBSERVATION.findall(observation_section)
    if len(rows) != observation_section.count(b"\n") + 1:
        raise ValueError("an observation's line is not a number, a space, and text that begins with U or B")
    rows.sort(key=lambda row: int(row[0]))
    first_indices = [int(index) for index, _ in rows]
    names = [name for _, name in rows]
    is_bigram = np.array([name.startswith(b"B") for name in names])
    bounds = bounds_of(np.where(is_bigram, len(labels) ** 2, len(labels)))

    weights = np.fromiter(map(float, io.BytesIO(weight_section.strip())), float)
    if not bounds[-1] == int(n_weights) == len(weights) or bounds[:-1].tolist() != first_indices:
        raise ValueError("its observations and its weights do not match: it is cut short or altered")
    weights = check_weights(weights) * check_weights(np.array(float(cost_factor))).astype(float)
    unigrams = _nonzero_weights(np.flatnonzero(~is_bigram), bounds, weights)
    bigrams = _nonzero_weights(np.flatnonzero(is_bigram), bounds, weights)
    return macro_model(templates, labels, names, unigrams, bigrams)
