"""CRFsuite's algorithms and their parameters, by its names."""

import math
import warnings
from typing import Any, NamedTuple


class Parameter(NamedTuple):
    default: Any  # its type is the parameter's
    help: str
    lowest: float = 0
    highest: float = 1e14


TINY = 1e-30
_FEATURES = {
    "feature.minfreq": Parameter(0.0, "Features whose absolute values sum to less get no weight.", -math.inf),
    "feature.possible_states": Parameter(False, "Gives each attribute a weight for every label."),
    "feature.possible_transitions": Parameter(False, "Gives every pair of labels a weight, seen or not."),
}
_C2 = Parameter(1.0, "The L2 penalty: c2 times the sum of squared weights.")
_PERIOD = Parameter(10, "The iterations over which delta is measured.")
_DELTA = "Stops when the loss falls by less than this share in a period."
_EPOCHS = "The most passes over the data."
_MARGIN = {
    "max_iterations": Parameter(100, _EPOCHS, highest=math.inf),
    "epsilon": Parameter(0.0, "Stops when the mean loss of a sequence falls below this."),
}
_OWN = {
    "lbfgs": {
        "c1": Parameter(0.0, "The L1 penalty: c1 times the sum of absolute weights."),
        "c2": _C2,
        "max_iterations": Parameter(2**31 - 1, "The most iterations; 0 is no limit.", highest=math.inf),
        "num_memories": Parameter(6, "The past steps that model the curvature.", 1, 1000),
        "epsilon": Parameter(1e-5, "Stops when the gradient's norm is this share of the weights'."),
        "period": _PERIOD,
        "delta": Parameter(1e-5, _DELTA),
        "linesearch": Parameter("MoreThuente", "Has no effect: the line search always backtracks."),
        "max_linesearch": Parameter(20, "The most trials in a line search.", 1),
    },
    "l2sgd": {
        "c2": _C2,
        "max_iterations": Parameter(1000, _EPOCHS, highest=math.inf),
        "period": _PERIOD,
        "delta": Parameter(1e-6, _DELTA),
        "calibration.eta": Parameter(0.1, "The first learning rate to try.", TINY),
        "calibration.rate": Parameter(2.0, "The factor between the rates that are tried.", TINY),
        "calibration.samples": Parameter(1000, "The sequences that each rate is tried on.", 1),
        "calibration.candidates": Parameter(10, "The rates that must lower the loss, in each direction."),
        "calibration.max_trials": Parameter(20, "The most rates to try."),
    },
    "ap": _MARGIN,
    "pa": {
        "type": Parameter(1, "0 mends each mistake fully, 1 caps a step at c, and 2 damps it.", 0, 2),
        "c": Parameter(1.0, "How aggressive the steps of types 1 and 2 are.", TINY),
        "error_sensitive": Parameter(True, "Asks for a margin that grows with the number of wrong labels."),
        "averaging": Parameter(True, "Returns the mean of the weights over all steps."),
        **_MARGIN,
    },
    "arow": {
        "variance": Parameter(1.0, "Each weight's variance at the start.", TINY),
        "gamma": Parameter(1.0, "Damps the steps.", TINY),
        **_MARGIN,
    },
}
PARAMETERS = {algorithm: _FEATURES | own for algorithm, own in _OWN.items()}
LINE_SEARCHES = ("MoreThuente", "Backtracking", "StrongBacktracking")
LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}


def coerce(name: str, parameter: Parameter, value: Any) -> Any:
    """Check a parameter's value, and convert it to the parameter's type.

    As in CRFsuite, a number may be given as a string, and an integer's fraction is cut off.
    """
    kind = type(parameter.default)
    if name == "linesearch":
        if value not in LINE_SEARCHES:
            warnings.warn(f"linesearch is one of {', '.join(LINE_SEARCHES)}, not {value!r}", stacklevel=3)
        return str(value)
    if name == "max_iterations" and value is None:
        return 0  # as CRFsuite reads the text "None"
    try:
        number = float({"True": 1, "False": 0}.get(value, value))
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (math.isfinite(number) and parameter.lowest <= number <= parameter.highest):
        raise ValueError(f"{name} must be a number from {parameter.lowest:g} to {parameter.highest:g}, not {value!r}")
    return kind(number)
