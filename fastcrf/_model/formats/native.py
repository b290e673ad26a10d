"""fastcrf's own format for a scorer: what goes into the container. See docs/model-format.md."""

import numpy as np

from ..._core.contents import Contents
from ..._core.limits import MAX_BIAS, MAX_VALUE
from ..._features.features import Features
from ..._kernels.contract.chain import Structure, Support
from ..._kernels.contract.text import EDGE, STATE, ChainFactor
from ..._labels.coding import check_labels
from ..._labels.schemes import constraints_of
from ..parameters import Parameters, most_dense_rows
from ..scorer import UNADJUSTED, Adjustment, Scorer
from ..terms import VectorTerm

PREFIXES = {STATE: "state", EDGE: "edge"}
MAX_TEMPERATURE = 1e6


def to_contents(scorer: Scorer) -> Contents:
    parameters = scorer.parameters
    fields, arrays = scorer.features.contents()
    arrays |= scorer.vectors.arrays()
    fields |= {
        "model": "chain",
        "labels": parameters.labels,
        "scheme": parameters.scheme,
        "temperature": scorer.adjustment.temperature,
    }
    for factor, support in parameters.structure.by_factor().items():
        name = PREFIXES[factor]
        fields[f"{name}_dense_rows"] = support.n_dense
        arrays |= {f"{name}_starts": support.starts, f"{name}_columns": support.columns}
    if parameters.structure.bias is not None:
        arrays["bias"] = parameters.structure.bias
    if scorer.adjustment.cue_scores is not None:
        arrays["cue_scores"] = scorer.adjustment.cue_scores
    return Contents(fields, arrays | {"weights": parameters.weights})


def _read_support(contents: Contents, factor: ChainFactor, features: Features, n_labels: int) -> Support:
    """Read which columns each attribute of the states, or of the edges, has weights for."""
    name = PREFIXES[factor]
    n_attributes = features.n_attributes(factor)
    n_columns = factor.n_columns(n_labels)
    columns = contents.indices(f"{name}_columns", n_columns)
    starts = contents.offsets(f"{name}_starts", len(columns))
    if len(starts) != n_attributes + 1:
        raise ValueError(f"{name}_starts does not fit the attributes")
    # Columns rise within an attribute, and may fall from one to the next. The two spare entries are for the two ends.
    rises = np.ones(len(columns) + 1, bool)
    np.greater(columns[1:], columns[:-1], out=rises[1:-1])
    rises[starts] = True
    if not rises.all():
        raise ValueError(f"{name}_columns is out of order")
    n_dense = contents.integer(f"{name}_dense_rows", n_attributes)
    return Support(starts, columns, min(n_dense, most_dense_rows(len(columns), n_columns)))


def _read_adjustment(contents: Contents) -> Adjustment:
    temperature = contents.fields.get("temperature", 1.0)
    if type(temperature) is not float or not 1 / MAX_TEMPERATURE <= temperature <= MAX_TEMPERATURE:
        raise ValueError("its temperature is out of range")
    cue_scores = contents.array("cue_scores", np.float32, ndim=2) if "cue_scores" in contents.arrays else None
    return UNADJUSTED if temperature == 1 and cue_scores is None else Adjustment(temperature, cue_scores)


def read_scorer(contents: Contents) -> Scorer:
    fields = contents.fields
    weights = contents.array("weights", np.float32)
    if fields["model"] != "chain":
        raise ValueError("it holds a kind of model that this fastcrf does not know: upgrade fastcrf")
    features = Features.restore(contents)
    labels = check_labels(fields["labels"])
    vector_scores = VectorTerm.read(contents, len(features.vectors.groups), len(labels))
    states = _read_support(contents, STATE, features, len(labels))
    edges = _read_support(contents, EDGE, features, len(labels)) if features.n_attributes(EDGE) else None
    structure = Structure(len(labels), states, edges)
    if len(weights) != structure.size:
        raise ValueError("it has the wrong number of weights")
    # A weight of -inf, as from an HMM, is safe only with templates: their values are all 1, so no product is NaN.
    lowest = float(weights.min())
    if lowest == -np.inf and features.encoder.kind == "templates":
        lowest = weights.min(where=weights > -np.inf, initial=0)
    if not -MAX_VALUE <= lowest <= MAX_VALUE or not weights.max() <= MAX_VALUE:
        raise ValueError("a weight is out of range")
    bias = contents.array("bias", np.float32) if "bias" in contents.arrays else None
    if bias is not None and (len(bias) != len(labels) or not (np.abs(bias) <= MAX_BIAS).all()):
        raise ValueError("its bias does not fit the labels, or is out of range")
    structure = structure._replace(constraints=constraints_of(labels, fields["scheme"]), bias=bias)
    return Scorer(
        features, Parameters(labels, fields["scheme"], structure, weights), vector_scores, _read_adjustment(contents)
    )
