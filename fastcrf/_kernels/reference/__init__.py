"""The backend in Python and NumPy, written to be read. Enumeration checks it, and it checks the compiled ones."""

from itertools import pairwise
from typing import Any

from ..arrays import Array, Lattice
from . import columns, graph, lattice, learners, linear, readers


class ReferenceBackend:
    name = "reference"

    posterior = staticmethod(lattice.posterior)
    expectations = staticmethod(lattice.expectations)
    prefixes = staticmethod(lattice.prefixes)
    entropy = staticmethod(lattice.entropy)
    top_k = staticmethod(lattice.top_k)
    sample = staticmethod(lattice.sample)

    attribute_reader = readers.AttributeReader
    template_reader = readers.TemplateReader
    tagger = linear.Tagger

    loss = linear.Loss
    descent = staticmethod(learners.chain_descent)
    dual_ascent = learners.DualAscent
    margin = learners.Margin
    line_point = staticmethod(learners.line_point)
    penalised_slope = staticmethod(learners.penalised_slope)
    dot_rows = staticmethod(learners.dot_rows)
    mix_rows = staticmethod(learners.mix_rows)

    topology = graph.Topology

    scan = staticmethod(columns.scan)
    cut = staticmethod(columns.cut)
    splice = staticmethod(columns.splice)

    def viterbi(self, lattice: Lattice) -> Array:
        return self.top_k(lattice, 1)[0]

    def name_labels(self, path: Array, bounds: Array, labels: tuple[Any, ...]) -> list[list[Any]]:
        return [[labels[label] for label in path[first:last]] for first, last in pairwise(bounds)]
