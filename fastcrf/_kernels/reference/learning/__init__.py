"""The reference side of contract/learning.py."""

from . import counting, dual, losses, optimisers, rounds, vectors


class LearningKernels:
    tally = staticmethod(counting.tally)
    list_bits = staticmethod(counting.list_bits)
    list_columns = staticmethod(counting.list_columns)
    renumber = staticmethod(counting.renumber)
    return_memory = staticmethod(lambda unwanted=None: None)
    loss = staticmethod(losses.Loss)
    exact_loss = staticmethod(losses.ExactLoss)
    descent = staticmethod(optimisers.chain_descent)
    dual_ascent = staticmethod(dual.DualAscent)
    dual_rounds = staticmethod(rounds.DualRounds)
    margin = staticmethod(optimisers.Margin)
    line_point = staticmethod(vectors.line_point)
    penalised_slope = staticmethod(vectors.penalised_slope)
    dot_rows = staticmethod(vectors.dot_rows)
    mix_rows = staticmethod(vectors.mix_rows)
