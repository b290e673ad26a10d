"""The reference side of contract/graph.py."""

from .expansion import Expansion
from .junction import JunctionTree
from .propagation import Propagation
from .topology import Topology


class GraphKernels:
    topology = staticmethod(Topology)
    junction_tree = staticmethod(JunctionTree)
    propagation = staticmethod(Propagation)
    expansion = staticmethod(Expansion)
