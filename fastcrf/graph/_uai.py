"""The text formats of the UAI inference competitions: words with any white space between them."""

import math
import os
import re
import reprlib
from collections import defaultdict
from itertools import islice

import numpy as np

from .._data.text_file import open_text, with_line_feeds
from .._kernels.contract.graph import MAX_ARITY, MAX_ENTRIES
from ._factor_graph import FactorGraph


class UAIScanner:
    """A scanner takes a file's words in turn. `what` says what a word is meant to be, for the error if it is not."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with open_text(path, None) as file:
            self.text = with_line_feeds(file.read())
        self.path = path
        self.text = re.sub(r"#.*", "", self.text)  # comments
        self.words = self.text.split()
        self.n_read = 0

    def fault(self, message: str) -> ValueError:
        """Make an error that names the line of the last word read."""
        word = next(islice(re.finditer(r"\S+", self.text), max(self.n_read - 1, 0), None), None)
        line = 1 + self.text.count("\n", 0, word.start() if word else 0)
        return ValueError(f"{self.path}, line {line}: {message}")

    def take(self, what: str) -> str:
        if self.n_read == len(self.words):
            raise self.fault(f"the file ends before {what}")
        self.n_read += 1
        return self.words[self.n_read - 1]

    def integer(self, what: str, lowest: int = 0, highest: int = MAX_ENTRIES) -> int:
        word = self.take(what)
        if not (word.isdecimal() and len(word) < 20 and lowest <= int(word) <= highest):
            wanted = lowest if lowest == highest else f"an integer from {lowest} to {highest}"
            raise self.fault(f"{what} must be {wanted}, not {reprlib.repr(word)}")
        return int(word)

    def potential(self, what: str) -> float:
        word = self.take(what)
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.fault(f"{what} must be a finite number of at least 0 (not a log), not {reprlib.repr(word)}")
        return value

    def finish(self) -> None:
        if self.n_read < len(self.words):
            raise self.fault(f"{reprlib.repr(self.take(''))} follows all that the file's counts announce")


def _read_scope(words: UAIScanner, factor: int, n_variables: int) -> list[int]:
    arity = words.integer(f"the number of variables of factor {factor}", 0, min(MAX_ARITY, n_variables))
    scope = [words.integer(f"a variable of factor {factor}", 0, n_variables - 1) for _ in range(arity)]
    if len(set(scope)) < arity:
        raise words.fault(f"factor {factor} lists a variable twice")
    return scope


def read_uai(path: str | os.PathLike[str]) -> FactorGraph:
    """Read a model in the text format of the UAI inference competitions.

    Parameters
    ----------
    path : str or path-like
        A MARKOV or BAYES file. Its tables hold potentials, and not their logs.

    Returns
    -------
    FactorGraph

    Raises
    ------
    ValueError
        If the file is malformed. The message names the line.

    Examples
    --------
    Two variables of two states each, and one factor that joins them:

    >>> from pathlib import Path
    >>> from fastcrf.graph import read_uai
    >>> _ = Path("pair.uai").write_text("MARKOV  2  2 2  1  2 0 1  4  1 2 3 4")
    >>> read_uai("pair.uai").infer().marginals.round(2).tolist()
    [[0.3, 0.7], [0.4, 0.6]]
    """
    words = UAIScanner(path)
    if (kind := words.take("MARKOV or BAYES")).upper() not in ("MARKOV", "BAYES"):
        raise words.fault(f"a UAI model is UTF-8 text that begins with MARKOV or BAYES, not {reprlib.repr(kind)}")
    sizes = [words.integer(f"variable {v}'s states", 1) for v in range(words.integer("the number of variables"))]
    try:
        graph = FactorGraph(sizes)
    except ValueError as error:
        raise words.fault(str(error)) from None
    scopes = [_read_scope(words, factor, len(sizes)) for factor in range(words.integer("the number of factors"))]
    by_shape: dict[tuple[int, ...], tuple[list[list[int]], list[float]]] = defaultdict(lambda: ([], []))
    for factor, scope in enumerate(scopes):
        shape = tuple(sizes[v] for v in scope)
        entry = f"an entry of factor {factor}"
        size = words.integer(f"the size of factor {factor}'s table", math.prod(shape), math.prod(shape))
        rows, values = by_shape[shape]
        rows.append(scope)
        values.extend(words.potential(entry) for _ in range(size))
        if not scope and not values[-1]:
            raise words.fault(f"factor {factor} is the constant 0, so every assignment is impossible")
    words.finish()
    for shape, (rows, values) in by_shape.items():
        with np.errstate(divide="ignore"):
            tables = np.log(values).reshape(-1, *shape)
        if shape:
            graph.add_factors(rows, tables)
        else:
            graph._constant = float(tables.sum())
    return graph


def _count_samples(words: list[str]) -> int | None:
    """Read the number of samples that older files begin with, or give None if the words do not fit that form.

    Each sample is a count and its pairs.
    """
    if not all(word.isdecimal() and len(word) < 20 for word in words):
        return None
    numbers = list(map(int, words))
    if not numbers or len(numbers) == 1 + 2 * numbers[0]:  # they fit the form without it
        return None
    at = 1
    n_found = 0
    while at < len(numbers):
        at += 1 + 2 * numbers[at]
        n_found += 1
    return n_found if at == len(numbers) and n_found == numbers[0] else None


def read_evidence(path: str | os.PathLike[str]) -> dict[int, int]:
    """Read a UAI evidence file.

    Parameters
    ----------
    path : str or path-like
        The file has a count, and so many pairs of a variable and its state. A 1 may come first, for its number of
        samples.

    Returns
    -------
    dict of int to int
        The state of each observed variable, as `FactorGraph.infer` and `FactorGraph.decode` take it.

    Raises
    ------
    ValueError
        If the file is malformed, or lists a variable twice. The message names the line.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastcrf.graph import read_evidence
    >>> _ = Path("pair.uai.evid").write_text("2  0 1  3 0")
    >>> read_evidence("pair.uai.evid")
    {0: 1, 3: 0}
    """
    words = UAIScanner(path)
    n_samples = _count_samples(words.words)
    if n_samples == 1:
        words.take("the number of samples")
    elif n_samples:
        raise ValueError(f"{path} has {n_samples} samples of evidence: save the one that you want in a file of its own")
    evidence = {}
    for _ in range(words.integer("the number of observed variables")):
        if (variable := words.integer("a variable")) in evidence:
            raise words.fault(f"variable {variable} is observed twice")
        evidence[variable] = words.integer(f"the state of variable {variable}")
    words.finish()
    return evidence
