"""Calls that take very long, on little memory. Each entry prepares one, and returns it."""

import itertools
from functools import cache, partial

import numpy as np

from fastcrf import CRF, Templates, chain, image
from fastcrf.graph import FactorGraph

from .synthetic import tagged_words


def scores(n_tokens, n_labels, dtype, spread=1):
    random = np.random.default_rng(0)
    return [spread * random.standard_normal((n_rows, n_labels), dtype) for n_rows in (n_tokens, n_labels)]


@cache
def wide_model():
    objective = CRF(Templates(["word[0]"])).objective([["a"]] * 1500, [[label] for label in range(1500)])
    return objective.to_model(np.random.default_rng(0).normal(size=objective.size))


def junction_tree():
    graph = FactorGraph([2] * 23)
    pairs = list(itertools.combinations(range(23), 2)) * 40
    graph.add_factors(pairs, np.random.default_rng(0).normal(size=(len(pairs), 2, 2)))
    return partial(graph.infer, method="exact")


WORK = {
    "sgd": lambda: partial(CRF(algorithm="sgd", tol=0, max_iter=10**9).fit, *tagged_words(300)),
    "endless input": lambda: partial(wide_model().predict_marginals, itertools.cycle([[], ["a"]])),
    "top_k": lambda: partial(chain.top_k, *scores(10_000, 1500, np.float32), k=2),
    "marginals": lambda: partial(chain.marginals, *scores(10_000, 2000, np.float32, spread=200)),
    "marginals in float64": lambda: partial(chain.marginals, *scores(5000, 2000, np.float64, spread=2000)),
    "junction tree": junction_tree,
    "cut": lambda: partial(image.cut, scores(400 * 400, 40, np.float32)[0].reshape(400, 400, 40), smoothness=30),
    "dense CRF": lambda: partial(image.DenseCRF(n_iter=10**9).predict, np.ones((300, 300, 2)), np.zeros((300, 300))),
    "threaded tagging": lambda: partial(wide_model().predict_marginals, [["a"] * 30_000] * 8, n_jobs=2),
}
