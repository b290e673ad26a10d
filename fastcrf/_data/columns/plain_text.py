"""A sequence on each line, with white space between its words."""

import numpy as np

from ..._core.arrays import bounds_of
from ..._kernels.contract.text import Rows
from ..text_file import LineBlock
from .chunks import Chunk


def as_one_column(lines: LineBlock) -> Chunk:
    """Rewrite lines of text as a column file, with a word on each line and an empty line after each sequence."""
    sentences = [line.split() for line in lines.text.decode().split("\n")[:-1]]
    text = "".join(["\n".join([*words, "\n"]) for words in sentences]).encode()
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    places = np.stack([np.append(0, ends[:-1] + 1), ends], axis=1)
    is_word = places[:, 0] < places[:, 1]
    rows = Rows(places[is_word, None], bounds_of([len(words) for words in sentences]), -1)
    return Chunk(LineBlock(text, lines.first_line), text, rows, *places[is_word].T)
