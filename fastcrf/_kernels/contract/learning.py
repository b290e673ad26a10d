"""Passes over labelled chains, and the vector work of the optimisers. Weight vectors are float32 unless noted."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..._core.arrays import Array, gather_runs
from .chain import Structure
from .text import Batch, Entries

# What dual ascent's compact lists can number.
N_BUCKETS = 256
DUAL_BLOCK_TOKENS = 1 << 16
DUAL_BLOCK_SCORES = 1 << 23  # with rows padded to a multiple of 16
DUAL_BLOCK_ENTRIES = 1 << 23
DENSE_ROWS = 1 << 23
DUAL_CELLS = 1 << 32  # of all the padded rows and the weights
PART_MARGIN = 12  # tokens that are scored on either side of a part of a sequence


class Corpus(NamedTuple):
    """A corpus is a labelled batch, with no attribute id of -1. N counts its tokens, and B its sequences."""

    batch: Batch
    gold: Array  # N, int32: a label, or ~k for the set of labels k
    choice_starts: Array  # sets + 1, int64
    choices: Array  # int32: each set's labels, ascending
    sample_weight: Array  # B, float64
    free_steps: Array | None = None  # L x L, bool: the transitions that are learnt. None is all; the others stay 0

    def log_mask(self, tokens: Array | slice, n_labels: int) -> Array:
        """Give each of these tokens 0 at the labels that it may have, and -inf at the others."""
        gold = self.gold[tokens]
        log_mask = np.full((len(gold), n_labels), -np.inf)
        known = np.flatnonzero(gold >= 0)
        log_mask[known, gold[known]] = 0
        partial = np.flatnonzero(gold < 0)
        choices, counts = gather_runs(self.choice_starts, ~gold[partial])
        log_mask[np.repeat(partial, counts), self.choices[choices]] = 0
        return log_mask


class DescentRule(NamedTuple):
    """A descent rule sets the update after a mini-batch: see csrc/learning/descent.h."""

    c1: float
    c2: float
    adam: tuple[float, float, float] | None  # beta1, beta2, epsilon

    def shrinks_all(self, structure: Structure) -> bool:
        """Tell whether a chain's batch carries its share of every weight's penalty, as in csrc/learning/decay.h."""
        return self.adam is None and self.c1 == 0 and structure.edges is None


class MarginRule(NamedTuple):
    """A margin rule sets the step after a wrong path: see csrc/learning/margin.h."""

    is_perceptron: bool = False
    averaging: bool = False
    power: float = 1  # the cost of n wrong labels is n ** power
    cap: float = np.inf
    slack: float = 0
    variance: float = 0  # AROW's at the start, and 0 for the others


class Moments(NamedTuple):
    """Moments are Adam's memory, in float32.

    The transitions count as one last attribute, after the states' and the edges'.
    """

    first: Array  # one for each weight
    second: Array
    filled: Array  # attributes x 2: 1 - beta ** updates

    @classmethod
    def zeros(cls, n_weights: int, n_groups: int) -> "Moments":
        first, second = np.zeros((2, n_weights), np.float32)
        return cls(first, second, np.zeros((n_groups, 2), np.float32))


# `sequences` is always an int64 array of numbers in the corpus.


class Loss(Protocol):
    """A loss is the weighted sum of -log p(y | x), in parts that may run on a thread each."""

    def load(self, weights: Array) -> None: ...

    def add(self, part: int, sequences: Array, with_gradient: bool) -> float:
        """Return these sequences' loss, and if asked add their gradient to the part's total."""

    def collect(self, part: int, gradient: Array) -> None:
        """Move the part's total into `gradient`."""


class ExactLoss(Protocol):
    """An exact loss is the same sum as a `Loss`, with weights and gradient in float64."""

    def add_gradient(self, weights: Array, sequences: Array, gradient: Array) -> float: ...


class Learner(Protocol):
    def store(self, weights: Array) -> None:
        """Write out the present weights."""


class Descent(Learner, Protocol):
    def steps(self, sequences: Array, batch_size: int, rates: Array) -> float:
        """Update once for each batch, by its summed gradient times its rate, and return the loss met on the way."""


class DualAscent(Protocol):
    """An ascent steps on some blocks of a corpus, with its own surplus for each weight. See csrc/learning/dual.h."""

    gaps: Array  # for each block, how far its marginals were from the model's at its last step
    entropies: Array  # for each block, in float64: at most the entropy of its marginals, times its weight
    held: Array  # all the blocks' marginals. With the last two, it is all that lasts from one pass to the next

    def plan(self, count: int) -> None:
        """Read the states' entries of the first so many blocks for the last time. The first step does so for all."""

    def load(self, surplus: Array) -> None:
        """Set the surplus. Here and in `store`, the weights go by falling bucket, and the array may stop after any."""

    def steps(self, blocks: Array, damping: float) -> None: ...

    def adopt(self, blocks: Array) -> None:
        """Let these blocks hold the model's marginals from now on. The surplus stays as it is."""

    def recount(self, blocks: Array) -> None:
        """Add the surplus of the marginals that these blocks hold."""

    def measure(self, blocks: Array) -> float:
        """Return these blocks' loss, under the weights of the surplus. No block may be a part."""

    def restore_states(self, states: Entries) -> None:
        """Write the ids and values of the blocks' tokens, which the caller may have let go. Their order may differ."""

    def store(self, surplus: Array) -> None: ...


class DualRounds(Protocol):
    """Dual rounds run the passes of several `DualAscent`s, each on a thread of its own. See training/_shards.py."""

    def run(self, number: int, blocks: Array, bounds: Array, start: Array, surplus: Array) -> None:
        """Make one thread's pass, from the surplus `start`.

        `bounds` cuts its blocks into rounds, and after each it waits for the others. All their changes are added to
        `surplus`, and each ascent ends with their sum.
        """

    def abort(self) -> None:
        """Stop the pass, from a thread that has failed. The others then raise CancelledError, and wait no longer."""


class Margin(Learner, Protocol):
    """A margin learner learns from wrong paths: see csrc/learning/margin.h. With averaging, it stores the average."""

    def steps(self, sequences: Array) -> float:
        """Learn from each of these sequences in turn, and return the loss met on the way."""


class LearningKernels(Protocol):
    # Before training. `offsets` are those of a run of tokens. A table by attribute begins with a row for the id -1.

    def tally(
        self,
        offsets: Array,
        ids: Array,
        column_bounds: Array,
        columns: Array,
        n_columns: int,
        counts: Array,
        seen: Array | None,
    ) -> None:
        """Add each attribute's occurrences to `counts`. In `seen`, set a bit for it and each column of its token."""

    def list_bits(self, seen: Array) -> Array:
        """List the bits that are set in some bytes. The lowest bit of a byte comes first."""

    def list_columns(self, pairs: Array, pair_starts: Array, order: Array, starts: Array, n_columns: int) -> Array:
        """List these attributes' columns: all of them where `starts` has room, and otherwise those of their pairs."""

    def renumber(self, offsets: Array, ids: Array, values: Array | None, rank: Array) -> Array:
        """Renumber the run's entries in place, and count each token's. Those of rank -1 or value 0 make way."""

    def return_memory(self, unwanted: Array | None = None) -> None:
        """Hand back to the system what has been freed, or else an array's pages, whose numbers are then undefined."""

    def loss(self, structure: Structure, corpus: Corpus, n_parts: int) -> Loss: ...

    def exact_loss(self, structure: Structure, corpus: Corpus) -> ExactLoss: ...

    def descent(
        self,
        structure: Structure,
        corpus: Corpus,
        weights: Array,
        rule: DescentRule,
        shares: Array,
        moments: Moments | None,
    ) -> Descent:
        """Make a learner that runs SGD or Adam from these weights.

        `shares` is the part of an attribute's penalty for each occurrence, and last the transitions' for each sequence.
        `moments` is updated in place.
        """

    def dual_ascent(
        self, structure: Structure, corpus: Corpus, blocks: Array, buckets: Array, responses: Array, is_compact: bool
    ) -> DualAscent:
        """Make an ascent on some blocks of a corpus.

        Each row of `blocks` is the start and end of a run of sequences that share a sample weight, and then of its
        tokens. Those may be a part of one sequence, in a corpus with full labels and no edges.

        `buckets` names a row of `responses` for each attribute, and last for the transitions. That row is a threshold
        and a gain: a weight is gain * shrink(surplus, threshold). With `is_compact`, it may hold marginals in 16 bits.
        """

    def dual_rounds(
        self, ascents: Sequence[DualAscent], shares: Array, n_merged: Sequence[int], damping: float
    ) -> DualRounds:
        """Join some ascents, so that they can run their passes together.

        Each holds the surplus times `shares`. After round k, its first `n_merged[k]` numbers are merged.
        """

    def margin(self, structure: Structure, corpus: Corpus, weights: Array, rule: MarginRule) -> Margin: ...

    # The vector work of L-BFGS, as in csrc/learning/quasi_newton.h. Sizes are multiples of 16.

    def line_point(
        self,
        origin: Array,
        direction: Array,
        slope: Array,
        step: float,
        c1: float,
        c2: float,
        weight_scale: Array | None,
        point: Array,
    ) -> tuple[float, float]: ...

    def penalised_slope(
        self, point: Array, gradient: Array, c1: float, c2: float, weight_scale: Array | None, slope: Array
    ) -> None: ...

    def dot_rows(self, rows: Array, first: Array, second: Array) -> Array: ...

    def mix_rows(self, rows: Array, shares: Array, slope: Array, keep_descent: bool, direction: Array) -> float: ...
