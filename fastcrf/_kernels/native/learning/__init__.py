"""The compiled side of contract/learning.py."""

from functools import partial
from typing import Any

from .counting import list_bits, list_columns, renumber, tally
from .descent import Descent
from .dual import DualAscent
from .losses import ExactLoss, Loss
from .margin import Margin
from .paging import return_memory
from .rounds import DualRounds
from .vectors import dot_rows, line_point, mix_rows, penalised_slope


class LearningKernels:
    def __init__(self, target: Any) -> None:
        self.tally = tally
        self.list_bits = list_bits
        self.list_columns = list_columns
        self.renumber = renumber
        self.return_memory = return_memory
        self.loss = partial(Loss, target)
        self.exact_loss = partial(ExactLoss, target)
        self.descent = partial(Descent, target)
        self.dual_ascent = partial(DualAscent, target)
        self.dual_rounds = DualRounds
        self.margin = partial(Margin, target)
        self.line_point = partial(line_point, target)
        self.penalised_slope = partial(penalised_slope, target)
        self.dot_rows = partial(dot_rows, target)
        self.mix_rows = partial(mix_rows, target)
