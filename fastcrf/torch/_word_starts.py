"""Finds the pieces that begin words from their ids alone, where a tokenizer marks them."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from .._core.arrays import Array

MARKS = ("▁", "Ġ")  # of SentencePiece, and of byte-level BPE
# WordPiece fails on these, since it gives "U.S." and "U . S ." the same ids.
TRIAL_WORDS = ["a", "U.S.", "e-mail", ",", "(", "1,250", "O'Neil", "Zyzzyva", "東京", "."]

_tables: WeakKeyDictionary[Any, Array | None] = WeakKeyDictionary()


def _table_of(tokenizer: Any) -> Array | None:
    """Tell for each id whether it begins a word. The last entry is for special pieces that are added later."""
    vocabulary = tokenizer.get_vocab()
    trial = tokenizer(TRIAL_WORDS, is_split_into_words=True, verbose=False)
    words = trial.word_ids()
    expected = [word is not None and word not in words[:piece] for piece, word in enumerate(words)]
    for mark in MARKS:
        table = np.zeros(max(vocabulary.values()) + 2, bool)
        table[[number for piece, number in vocabulary.items() if piece.startswith(mark)]] = True
        if table[trial["input_ids"]].tolist() == expected:
            return table
    return None


@torch.compiler.disable
def marked_starts(tokenizer: Any, input_ids: Tensor) -> Tensor | None:
    """Tell which pieces begin words, or give None if this tokenizer's ids do not show that."""
    if not all(piece.special for piece in tokenizer.added_tokens_decoder.values()):
        return None  # an added piece has no mark, wherever it stands
    if tokenizer not in _tables:
        _tables[tokenizer] = _table_of(tokenizer)
    table = _tables[tokenizer]
    if table is None:
        return None
    return torch.from_numpy(table).to(input_ids.device)[input_ids.clamp(max=len(table) - 1)]
