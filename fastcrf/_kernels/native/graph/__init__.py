"""The compiled side of contract/graph.py."""

from functools import partial
from typing import Any

from .expansion import Expansion
from .junction import JunctionTree
from .propagation import Propagation
from .topology import Topology


class GraphKernels:
    def __init__(self, target: Any) -> None:
        self.topology = Topology
        self.junction_tree = JunctionTree
        self.propagation = partial(Propagation, target)
        self.expansion = Expansion
