"""Learning on graphs."""

import pickle
import re
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_predict

import fastcrf
from fastcrf import CRF, check_gradient
from fastcrf.graph import Factors, Graph, GraphCRF
from fastcrf.training import SGD
from tests.support.graphs import labelled_graphs, listed_from, marginals_of, noisy_grids

PSEUDO = {"loss": "pseudo-likelihood"}


def random_point(objective):
    return np.random.default_rng(0).normal(0, 0.5, objective.size).astype(np.float32)


@pytest.mark.parametrize("unlabelled", [0, 0.4])
@pytest.mark.both_sides
def test_the_objective_and_predictions_agree_with_enumeration(unlabelled):
    X, y = labelled_graphs(0, unlabelled=unlabelled)
    objective = GraphCRF(c2=0).objective(X, y)
    model, loss = objective.to_model(w := random_point(objective)), 0
    for x, gold, labels, marginals in zip(X, y, model.predict(X), model.predict_marginals(X), strict=True):
        listed = listed_from(model, x)
        scores = listed.scores()
        loss += logsumexp(scores) - logsumexp(listed.scores({v: state for v, state in enumerate(gold) if state >= 0}))
        assert scores[*labels] == scores.max()
        assert_allclose(marginals, marginals_of(scores), atol=1e-10)
        assert model.factor_graph(x).infer().log_partition == pytest.approx(logsumexp(scores))
    assert objective(w)[0] == pytest.approx(loss)


@pytest.mark.both_sides
def test_pseudo_likelihood_agrees_with_enumeration():
    X, y = labelled_graphs(1)
    objective = GraphCRF(c2=0, **PSEUDO).objective(X, y)
    model, loss = objective.to_model(w := random_point(objective)), 0
    for x, gold in zip(X, y, strict=True):
        scores = listed_from(model, x).scores()
        loss += sum(logsumexp(scores[*gold[:v], :, *gold[v + 1 :]]) - scores[*gold] for v in range(len(gold)))
    assert objective(w)[0] == pytest.approx(loss)


@pytest.mark.parametrize("settings", [{"inference": "exact"}, {"inference": "bp"}, PSEUDO], ids=str)
@pytest.mark.parametrize("unlabelled", [0, 0.3])
@pytest.mark.both_sides
def test_the_gradient(settings, unlabelled):
    objective = GraphCRF(c2=0.3, **settings).objective(*labelled_graphs(2, unlabelled=unlabelled))
    assert check_gradient(objective, n_directions=4) < 1e-7


@pytest.mark.parametrize("algorithm", ["lbfgs", "adam"])
def test_given_node_weights_are_kept(algorithm):
    (X, y), given = labelled_graphs(6), np.arange(9).reshape(3, 3) / 8
    X, y = [*X, Graph(np.eye(3))], [*y, [0, 1, 2]]
    crf = GraphCRF(node_weights=given, c2=1, algorithm=algorithm, **PSEUDO).fit(X, y)
    part, whole = crf.objective(X, y), GraphCRF(c2=1, **PSEUDO).objective(X, y)
    w = random_point(part)
    loss, gradient = whole(np.append(given, w))
    assert part.names == whole.names[9:]
    assert_allclose(np.append(*part(w)), np.append(loss - (given**2).sum(), gradient[9:]))
    assert_array_equal(crf.model_.node_weights, given)
    assert part(crf.model_._weights[9:])[0] < part(0 * w)[0] - 1


def test_weights_have_names():
    objective = GraphCRF().objective(*labelled_graphs(0))
    model, at = objective.to_model(np.arange(objective.size)), objective.names.index
    assert len(set(objective.names)) == objective.size
    assert model.node_weights[2, 1] == at(("node", 2, 1))
    assert model.factor_weights["triple"][0, 2, 0, 1] == at(("factor", "triple", 0, 2, 0, 1))
    assert model.factor_weights["like"][0, 1] == at(("factor", "like", 0, "differ"))


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("inference", ["auto", "bp"])
def test_a_chain_built_as_a_graph_is_the_chain(matrix, inference):
    random = np.random.default_rng(3)
    X = [random.normal(size=(n, 4)).astype(np.float32) * (random.random(4) < 0.8) for n in (1, 5, 0, 3, 7, 2)]
    y = [[("a", "b", "c", None)[k] for k in random.integers(4, size=len(x))] for x in X]
    graphs = [Graph(matrix(x), {"next": Factors(list(pairwise(range(len(x)))))}) for x in X]
    ours, theirs = GraphCRF(c2=0.5, inference=inference, tol=1e-9), CRF(c2=0.5, tol=1e-9)
    objective, expected = ours.objective(graphs, y), theirs.objective(X, y)
    names = [
        ("state", f"x{name[1]}", name[2]) if name[0] == "node" else ("transition", *name[3:])
        for name in objective.names
    ]
    order, w = [names.index(name) for name in expected.names], random_point(objective)
    assert objective(w)[0] == pytest.approx(expected(w[order])[0], rel=1e-12)
    assert_allclose(objective(w)[1][order], expected(w[order])[1], atol=1e-10)
    assert [labels.tolist() for labels in ours.fit(graphs, y).predict(graphs)] == theirs.fit(X, y).predict(X).tolist()
    assert_allclose(
        np.concatenate(ours.predict_marginals(graphs)), np.concatenate(theirs.predict_marginals(X)), atol=2e-3
    )


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("settings", "slack"),
    [
        ({}, 1e-4),
        ({"inference": "bp"}, 1e-4),
        (PSEUDO, 1e-4),
        ({"algorithm": "adam"}, 0.02),
        ({"algorithm": SGD(learning_rate=0.1)}, 0.02),
    ],
    ids=str,
)
@pytest.mark.every_backend
def test_fit_reaches_scipy_s_optimum(settings, slack):
    X, y = labelled_graphs(4, count=12)
    crf = GraphCRF(c2=2, **settings).fit(iter(X), iter(y))
    objective = crf.objective(X, y)
    lowest = optimize.minimize(objective, np.zeros(objective.size), jac=True, method="L-BFGS-B").fun
    assert crf.converged_
    assert objective(crf.model_._weights)[0] == pytest.approx(lowest, rel=slack)


@pytest.mark.both_sides
def test_l1_meets_its_optimality_conditions():
    X, y = labelled_graphs(5)
    crf = GraphCRF(c1=0.5, c2=0.1, tol=1e-9).fit(X, y)
    gradient = crf.objective(X, y)(w := crf.model_._weights)[1]
    assert 0 < np.count_nonzero(w) < len(w) / 2
    assert_allclose(gradient[w != 0], -0.5 * np.sign(w[w != 0]), atol=5e-3)
    assert abs(gradient[w == 0]).max() < 0.505


@pytest.mark.compiled
@pytest.mark.parametrize("settings", [{"inference": "bp"}, {"inference": "exact"}], ids=str)
def test_edges_help_on_grids_with_unlabelled_pixels(settings):
    (X, y), (test_X, test_y) = noisy_grids(8), noisy_grids(6, (7, 9), seed=1)
    y[0][:], y[1][2:4, 1:] = -1, -1
    crf = GraphCRF(c2=1, **settings).fit(X, y)
    alone = GraphCRF(c2=1).fit([Graph(x.node_features) for x in X], [labels.ravel() for labels in y])
    assert crf.classes_.tolist() == [0, 1]
    assert (crf.predict(test_X)[0].shape, crf.predict_marginals(test_X)[0].shape) == ((7, 9), (7, 9, 2))
    assert crf.score(test_X, test_y) > 0.05 + alone.score(
        [Graph(x.node_features) for x in test_X], map(np.ravel, test_y)
    )


@pytest.mark.compiled
def test_threads_repeat_themselves_and_agree():
    X, y = noisy_grids(5, (44, 44))
    fits = [GraphCRF(c2=3000, n_jobs=n_jobs).fit(X, y) for n_jobs in (2, 2, 1)]
    assert fits[0].model_._to_bytes() == fits[1].model_._to_bytes()
    assert fits[0].history_[-1]["objective"] == pytest.approx(fits[2].history_[-1]["objective"], rel=1e-4)


@pytest.mark.compiled
def test_large_features_train_like_small_ones():
    X, y = noisy_grids(4)
    y[0][1:3, 2] ^= 1  # so that no weights fit perfectly
    large = [Graph.grid(x.node_features.reshape(6, 7, 2) * [1e3, 1]) for x in X]
    losses = [GraphCRF(c2=1e-3).fit(graphs, y).history_[-1]["objective"] for graphs in (X, large)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


def test_unsettled_messages_are_reported():
    X, y = noisy_grids(2)
    with pytest.warns(ConvergenceWarning, match="belief propagation did not converge on up to 2 graphs"):
        crf = GraphCRF(inference="bp", bp_max_iter=2, c2=10).fit(X, y)
    assert not crf.converged_
    with pytest.warns(ConvergenceWarning, match="2 of 2 graphs, first on graph 0"):
        crf.predict_marginals(X)


def test_scikit_learn_s_tools_and_progress(capsys):
    X, y = noisy_grids(4)
    assert GridSearchCV(GraphCRF(), {"c2": [1, 1e6]}, cv=2).fit(X, y).best_params_ == {"c2": 1}
    assert [labels.shape for labels in cross_val_predict(GraphCRF(c2=1), X, y, cv=2)] == [(6, 7)] * 4
    crf = GraphCRF(verbose=True).fit(X, [np.array(["sky", "sea"])[labels] for labels in y])
    assert "objective=" in capsys.readouterr().err
    assert set(pickle.loads(pickle.dumps(crf)).predict(X)[0].ravel()) == {"sky", "sea"}


def test_a_grid_s_edges():
    pixels = np.arange(6).reshape(2, 3, 1)
    factors = Graph.grid(pixels, lambda first, second: 10 * first[:, 0] + second[:, 0], 8).factors
    pairs = {"right": [1, 12, 34, 45], "down": [3, 14, 25], "down_right": [4, 15], "down_left": [13, 24]}
    assert {name: each.features[:, 0].tolist() for name, each in factors.items()} == pairs
    assert {name: (each.variables @ [10, 1]).tolist() for name, each in factors.items()} == pairs
    assert list(Graph.grid(pixels[:1], np.subtract).factors) == ["right"]


NODES = np.eye(2)
PAIR = Graph(NODES, {"e": Factors([[0, 1]])})


def fit(X, y, **settings):
    return GraphCRF(**settings).fit(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph([[0, 1], [np.nan, 0]]), "node 1, feature 0: nan"),
        (lambda: Graph(sparse.coo_array([[0, 0], [0, np.inf]])), "node 1, feature 1: inf"),
        (lambda: Graph([1, 2]), "needs a row of real numbers for each node"),
        (
            lambda: Graph(NODES, {"e": Factors([[0, 1], [0, 2]])}),
            "in the factors 'e', factor 1: there is no variable 2",
        ),
        (lambda: Graph(NODES, {"e": Factors([[0, 1]], [[np.nan]])}), "in the factors 'e', factor 0, feature 0: nan"),
        (lambda: Graph(NODES, {"e": Factors([[0, 1]], NODES)}), "1 factors, but features has 2 rows"),
        (lambda: Graph(NODES, {"e": Factors([[0]], potts=True)}), "Potts factors join 2"),
        (lambda: Graph(NODES, {"e": [[0, 1]]}), "in the factors 'e', it is a list"),
        (lambda: Graph(NODES, [Factors([[0, 1]])]), "factors must map names"),
        (lambda: Graph.grid(NODES), "H x W x D"),
        (lambda: Graph.grid(NODES[..., None], n_neighbors=6), "4 or 8"),
        (lambda: Graph.grid(NODES[..., None], lambda a, b: np.concatenate([a, b])), "2 factors, but features has 4"),
        (lambda: fit(PAIR, [[0, 1]]), "must be a list of graphs"),
        (lambda: fit([NODES], [[0, 1]]), "graph 0 is a ndarray"),
        (lambda: fit([PAIR] * 2, [[0, 1]]), "graph 1 is in X but not in y"),
        (lambda: fit([PAIR], [[0, 1]] * 2), "graph 1 is in y but not in X"),
        (lambda: fit([PAIR], [[0, 1, 1]]), "graph 0 has the shape (2,), but its labels have the shape (3,)"),
        (lambda: fit([PAIR], [np.array([1, 0.5])]), "graph 0, node 1: a label is a str or an int, not 0.5"),
        (lambda: fit([PAIR], [["a", 1]]), "graph 0, node 1: labels must be all str or all int"),
        (lambda: fit([PAIR], [[-1, None]]), "no node has a label"),
        (lambda: fit([], []), "no node has a label"),
        (lambda: fit([PAIR, Graph(np.ones((2, 3)))], [[0, 1]] * 2), "graph 1: its nodes have 3 features"),
        (lambda: fit([PAIR, Graph(NODES, {"e": Factors([[0]])})], [[0, 1]] * 2), "graph 1: its factors 'e' have 1"),
        (lambda: fit([Graph(NODES)], [[0, 1]]).predict([PAIR]), "graph 0: the model has no factors 'e'"),
        (lambda: fit([Graph(np.eye(30), {"e": Factors([range(30)])})], [range(30)]), "most of them for 'e'"),
        (lambda: fit(*noisy_grids(1, (30, 30)), inference="exact"), "graph 0: exact inference needs too much"),
        (lambda: fit([PAIR], [[0, 1]], inference="fast"), "inference must be"),
        (
            lambda: fit([PAIR], [[0, 1]], node_weights=np.eye(3)),
            "node_weights must be finite numbers of the shape (2, 2)",
        ),
        (lambda: fit([Graph(NODES)], [[0, 1]], node_weights=NODES), "no graph has factors"),
        (lambda: fit([PAIR], [[0, 1]], loss="hinge"), "loss must be"),
        (lambda: fit([PAIR], [[0, 1]], algorithm="ap"), "algorithm must be"),
        (lambda: fit([PAIR], [[0, 1]], bp_damping=1), "bp_damping must be"),
    ],
)
def test_bad_input_is_located(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


@pytest.mark.parametrize("settings", [{}, PSEUDO], ids=str)
@pytest.mark.slow
def test_snakes(settings, corpora, tmp_path):
    """A pixel's colour says where the snake goes next, and its label is its place along the snake."""
    data = np.load(corpora / "snakes" / "snakes.npz")
    colours = np.unique(data["X_train"], axis=0)

    def read(part):
        shapes, X = data[f"shapes_{part}"], []
        cuts = np.cumsum(shapes.prod(axis=1))[:-1]
        for (height, width), pixels in zip(shapes, np.split(data[f"X_{part}"], cuts), strict=True):
            padded = np.pad((pixels[:, None] == colours).all(axis=2).reshape(height, width, -1), [(1,), (1,), (0,)])
            window = np.dstack([padded[i : i + height, j : j + width] for i in (1, 0, 2) for j in (1, 0, 2)])
            X.append(Graph.grid(window, lambda first, second: np.hstack([first[:, :5], second[:, :5]])))
        return X, np.split(data[f"y_{part}"], cuts)

    crf, (X, y) = GraphCRF(c2=1, **settings).fit(*read("train")), read("test")
    assert crf.score(X, y) >= 0.99
    crf.model_.save(tmp_path / "snakes.crf")
    assert_array_equal(fastcrf.load(tmp_path / "snakes.crf").predict(X)[0], crf.predict(X)[0])


def test_a_weighted_score_is_that_of_repeated_graphs():
    X, y = labelled_graphs(0, unlabelled=0.3)
    crf, counts = GraphCRF().fit(*labelled_graphs(1)), np.arange(len(X)) % 3
    repeated = ([each for each, count in zip(part, counts, strict=True) for _ in range(count)] for part in (X, y))
    assert crf.score(X, y, sample_weight=counts) == pytest.approx(crf.score(*repeated))
