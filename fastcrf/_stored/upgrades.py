"""Brings the pickled state of an earlier release up to date, a version at a time.

Model files need no step here: each later format has only added fields, which are optional. See docs/model-format.md.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.arrays import bounds_of
from .._kernels.contract.graph import FactorGroup, FactorKind
from .retired import Scopes, StreamState

State = dict[str, Any]


def _crf(state: State) -> State:
    """Add `checkpoint`, and move the model of a stream into the stream's own state."""
    from .._fitting.streaming.stream import Stream

    state = {"checkpoint": None, "_stream": None} | state
    if isinstance(old := state["_stream"], StreamState):
        stream = Stream(old.n_sequences, old.random, old.epochs_done)
        stream.start_from(state.pop("model_"), old.moments)
        state["_stream"] = stream.state()
    return state


def _text_crf(state: State) -> State:
    return {"plain": False} | state


def _entries_builder(state: State) -> State:
    return {"offsets": bytearray(bounds_of(np.frombuffer(state.pop("counts"), np.int64)).data)} | state


def _function_model(state: State) -> State:
    return {name: state[f"_{name}"] for name in ("functions", "labels", "weights")} | {"names": list(state["_numbers"])}


def _factor_graph(state: State) -> State:
    def upgrade(group: Any, tables: Any) -> FactorGroup:
        if not isinstance(group, Scopes):
            return group
        kind = FactorKind.POTTS if group.is_potts else FactorKind.TABLE
        return FactorGroup(kind, group.shape, group.variables, is_shared=len(tables) == 1)

    return state | {"_groups": [(upgrade(group, tables), tables) for group, tables in state["_groups"]]}


def _layer(state: State) -> State:
    return {"_checks_values": True, "_tag_labels": None} | state


# {(class, version): the step to the next version}. Where there is none, the state has not changed.
STEPS: dict[tuple[str, int], Callable[[State], State]] = {
    ("fastcrf.CRF", 0): _crf,
    ("fastcrf.TextCRF", 1): _text_crf,
    ("fastcrf._stored.EntriesBuilder", 0): _entries_builder,
    ("fastcrf._stored.FunctionModel", 0): _function_model,
    ("fastcrf.graph.FactorGraph", 0): _factor_graph,
    ("fastcrf.torch._layer.CRF", 0): _layer,
}


def upgraded(kind: Any, version: int, state: State) -> State:
    """Take the steps of a class, and of each that it inherits from."""
    for step in range(version, kind._STATE_VERSION):
        for base in reversed(kind.__mro__):
            if upgrade := STEPS.get((f"{base.__module__}.{base.__name__}", step)):
                state = upgrade(state)
    return state
