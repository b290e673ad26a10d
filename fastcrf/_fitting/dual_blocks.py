"""Cuts a corpus into the blocks that each take a step of dual ascent: runs of short sequences, and parts of long ones.

Each block holds an L x L matrix, and each step renews one. That would outweigh a short sequence's own work and memory,
so neighbours share a block. Sparse storage would not serve: most marginals are large enough that the proof of
convergence needs them.
"""

import numpy as np

from .._core.arrays import Array, bounds_of
from .._core.memory import memory_limit
from .._kernels.contract.chain import Structure
from .._kernels.contract.learning import (
    DENSE_ROWS,
    DUAL_BLOCK_ENTRIES,
    DUAL_BLOCK_SCORES,
    DUAL_BLOCK_TOKENS,
    DUAL_CELLS,
    PART_MARGIN,
    Corpus,
)

BLOCK_TOKENS = 48  # with many more, an ascent needs more passes
FEWEST_SHARED_BLOCKS = 4000  # a smaller corpus has smaller ones
LABELS_PER_TOKEN = 8  # a block has at least about L / 8 tokens
LONG_SEQUENCE = 256  # tokens
LONG_SHARE = 0.25  # of the tokens. Where more lie in long sequences, those are cut into parts
MOST_EXACT = 1 << 23  # marginals
FEWEST_COMPACT_TOKENS = 1 << 19
SURELY_FREE_BYTES = 1 << 26
MOST_HELD_BYTES = 1 << 30
HELD_BYTES_PER_TOKEN = 512  # this much is allowed however large the corpus is


def _whole_blocks(structure: Structure, corpus: Corpus) -> Array:
    bounds = corpus.batch.bounds
    size = max(min(bounds[-1] // FEWEST_SHARED_BLOCKS, BLOCK_TOKENS), structure.n_labels // LABELS_PER_TOKEN, 1)
    is_cut = np.diff(bounds[:-1] // size) > 0
    is_cut |= (np.diff(corpus.sample_weight) != 0) | (structure.edges is not None)
    is_long = np.diff(bounds) > LONG_SEQUENCE
    cuts = np.flatnonzero(np.concatenate([[True], is_cut | is_long[1:] | is_long[:-1], [True]]))
    return np.column_stack([cuts[:-1], cuts[1:], bounds[cuts[:-1]], bounds[cuts[1:]]])


def _in_parts(blocks: Array, is_long: Array, size: int) -> Array:
    """Cut each of the marked blocks into parts of about so many tokens."""
    lengths = blocks[:, 3] - blocks[:, 2]
    counts = np.where(is_long, np.maximum(lengths // size, 1), 1)
    parts = np.repeat(blocks, counts, axis=0)
    numbers = np.arange(len(parts)) - np.repeat(bounds_of(counts)[:-1], counts)
    ends = (numbers[:, None] + [0, 1]) * np.repeat(lengths, counts)[:, None] // np.repeat(counts, counts)[:, None]
    parts[:, 2:] = parts[:, 2:3] + ends
    return parts


def has_parts(blocks: Array) -> bool:
    return bool((blocks[1:, 0] == blocks[:-1, 0]).any())


def count_held(blocks: Array, structure: Structure) -> int:
    """Count the marginals that these blocks hold."""
    n_tokens = int(np.diff(blocks[:, 2:]).sum())
    return structure.n_labels * (n_tokens + structure.n_labels * (len(blocks) if structure.edges is None else n_tokens))


def is_compact(blocks: Array, structure: Structure) -> bool:
    """Tell whether the marginals take 16 bits. Only among very many do their errors cancel."""
    return count_held(blocks, structure) > MOST_EXACT and blocks[-1, 3] > FEWEST_COMPACT_TOKENS


def _fit_the_kernel(blocks: Array, structure: Structure, corpus: Corpus) -> bool:
    n_labels, n_tokens = structure.n_labels, len(corpus.gold)
    margin = PART_MARGIN if has_parts(blocks) else 0
    scored = np.clip(blocks[:, 2:] + [-margin, margin], 0, n_tokens)
    longest = int(np.diff(scored).max())
    widths = {factor: (n_labels + 15) * factor.n_columns(n_labels) // n_labels for factor in structure.by_factor()}
    n_entries = max(np.diff(each.offsets[scored]).max() for each in corpus.batch.by_factor().values())
    n_rows = {factor: support.n_dense for factor, support in structure.by_factor().items()}
    n_cells = structure.size + (n_labels + 15) ** 2 + sum((n_rows[each] + 1) * widths[each] for each in widths)
    held_bytes = count_held(blocks, structure) * (2 if is_compact(blocks, structure) else 4)
    return (
        longest <= DUAL_BLOCK_TOKENS
        and longest * max(widths.values()) <= DUAL_BLOCK_SCORES
        and n_entries <= DUAL_BLOCK_ENTRIES
        and max(n_rows.values()) <= DENSE_ROWS
        and n_cells < DUAL_CELLS
        and held_bytes <= max(MOST_HELD_BYTES, HELD_BYTES_PER_TOKEN * n_tokens)
        and (held_bytes < SURELY_FREE_BYTES or held_bytes < memory_limit() / 2)
    )


def cut_blocks(structure: Structure, corpus: Corpus, may_have_parts: bool = True) -> Array | None:
    """Give each block's start and end among the sequences and among the tokens, or None if they do not fit."""
    blocks = _whole_blocks(structure, corpus)
    fits = _fit_the_kernel(blocks, structure, corpus)
    lengths = blocks[:, 3] - blocks[:, 2]
    is_long = (lengths > LONG_SEQUENCE) & (blocks[:, 1] == blocks[:, 0] + 1)
    needs_parts = not fits or lengths[is_long].sum() > LONG_SHARE * lengths.sum()
    if needs_parts and may_have_parts and structure.edges is None and not len(corpus.choices):
        blocks = _in_parts(blocks, is_long, max(BLOCK_TOKENS, structure.n_labels // LABELS_PER_TOKEN))
        fits = _fit_the_kernel(blocks, structure, corpus)
    return blocks if fits else None
