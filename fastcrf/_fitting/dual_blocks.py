"""Cuts a corpus into the runs of sequences that take a step of dual ascent together.

Each block holds an L x L matrix, and each step renews one. With many labels that would outweigh a short sequence's own
work and memory, so neighbours share a block. Sparse storage would not serve: most marginals are large enough that the
proof of convergence needs them.
"""

import numpy as np

from .._core.arrays import Array
from .._kernels.contract.chain import Structure
from .._kernels.contract.learning import DENSE_ROWS, DUAL_BLOCK_ENTRIES, DUAL_BLOCK_SCORES, DUAL_BLOCK_TOKENS, Corpus

LABELS_PER_TOKEN = 8  # a block has about L / 8 tokens, or one longer sequence
MOST_HELD_BYTES = 1 << 30
HELD_BYTES_PER_TOKEN = 512  # this much is allowed however large the corpus is


def cut_blocks(structure: Structure, corpus: Corpus) -> Array | None:
    """Find each block's start and end among the sequences, or None if dual ascent has no room for this corpus."""
    n_labels = structure.n_labels
    bounds = corpus.batch.bounds
    n_tokens = int(bounds[-1])
    is_cut = np.diff(bounds[:-1] // max(n_labels // LABELS_PER_TOKEN, 1)) > 0
    is_cut |= (np.diff(corpus.sample_weight) != 0) | (structure.edges is not None)
    blocks = np.flatnonzero(np.concatenate([[True], is_cut, [True]]))

    n_matrices = len(blocks) if structure.edges is None else n_tokens
    held_bytes = 4 * n_labels * (n_tokens + n_matrices * n_labels)
    longest = int(np.diff(bounds[blocks]).max())
    n_scores = longest * (n_labels + 15) * (1 if structure.edges is None else n_labels)
    n_entries = max(np.diff(each.offsets[bounds[blocks]]).max() for each in corpus.batch.by_factor().values())
    fits = longest <= DUAL_BLOCK_TOKENS and n_scores <= DUAL_BLOCK_SCORES and n_entries <= DUAL_BLOCK_ENTRIES
    fits &= all(support.n_dense <= DENSE_ROWS for support in structure.by_factor().values())
    has_room = held_bytes <= max(MOST_HELD_BYTES, HELD_BYTES_PER_TOKEN * n_tokens)
    return np.column_stack([blocks[:-1], blocks[1:]]) if fits and has_room else None
