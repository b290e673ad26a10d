"""One call gives the path, the marginals and the spans. Against enumeration, with spans as seqeval reads them."""

from functools import cache
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from seqeval.metrics.sequence_labeling import get_entities

from fastcrf import CRF, Templates, _kernels, allowed_transitions
from fastcrf._kernels.contract.chain import Lattice, Query
from fastcrf._labels.spans import SpanSpelling
from tests.support.enumeration import Paths
from tests.support.synthetic import draw_scores

pytestmark = pytest.mark.every_backend
LABELS = {
    "BIO": ("B-X", "B-Y", "I-X", "I-Y", "O"),
    "BIOES": ("B-X", "E-X", "I-X", "O", "S-X"),
    "bare": ("N", "O", "V"),
}
BOUNDS = np.cumsum([0, 4, 0, 1, 3, 4, 2, 0])
TOLERANCES = {np.float32: 1e-5, np.float64: 1e-11}


@cache
def spans_in(labels):
    """(start, end, kind)"""
    if any("-" in label for label in labels):
        return [(start, last + 1, kind) for kind, start, last in get_entities(list(labels))]
    runs = [(label, list(places)) for label, places in groupby(range(len(labels)), labels.__getitem__)]
    return [(places[0], places[-1] + 1, label) for label, places in runs if label != "O"]


def everything(labels):
    return Query(path=True, log_z=True, marginals=True, spans=SpanSpelling(labels).rules)


def assert_answers(answer, lattice, labels, tolerance):
    """Returns the spans' probabilities."""
    emissions, transitions, bounds = lattice
    listed = SpanSpelling(labels).list_spans(answer)

    def spans_of(path):
        return spans_in(tuple(labels[label] for label in path))

    for spans, log_z, (start, end) in zip(listed, answer.log_z, pairwise(bounds), strict=True):
        paths = Paths.of_arrays(emissions[start:end], transitions[start:end] if transitions.ndim == 3 else transitions)
        best = paths.ranked[0] if paths.ranked else None
        assert tuple(answer.path[start:end]) == (best or (-1,) * (end - start))
        assert log_z == pytest.approx(paths.log_z, abs=tolerance)
        assert_allclose(answer.marginals[start:end], paths.marginals(), atol=tolerance)
        assert [span[:3] for span in spans] == spans_of(best or ())
        for span in spans:
            expected = paths.probability(lambda path, span=span: span[:3] in spans_of(path))
            assert span.probability == pytest.approx(expected, abs=tolerance)
    return answer.spans["probability"]


def random_lattice(n_labels, dtype, style="mild", is_varying=False):
    random, n_tokens = np.random.default_rng(0), BOUNDS[-1]
    shapes = (n_tokens, n_labels), (*[n_tokens] * is_varying, n_labels, n_labels)
    return Lattice(*(draw_scores(random, shape, style).astype(dtype) for shape in shapes), BOUNDS)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("is_varying", [False, True], ids=["fixed", "varying"])
@pytest.mark.parametrize("style", ["mild", "forbidden", "extreme"])
@pytest.mark.parametrize("scheme", LABELS)
def test_a_lattice(scheme, style, is_varying, dtype):
    labels = LABELS[scheme]
    lattice = random_lattice(len(labels), dtype, style, is_varying)
    answer = _kernels.current().chain.infer(lattice, everything(labels))
    assert answer.marginals.dtype == dtype
    assert len(assert_answers(answer, lattice, labels, TOLERANCES[dtype])) > 2


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("gap", [60, 90, 200, 1000])
def test_spans_of_paths_that_float32_loses_on_the_way(gap, dtype):
    """Y leads by the gap and then falls behind by twice as much. The sequences beside it need no second try."""
    labels = LABELS["BIO"]
    emissions, transitions, _ = random_lattice(5, dtype)
    is_y = np.array([label.endswith("Y") for label in labels])
    transitions[is_y[:, None] != is_y] = -np.inf
    emissions[:, 4] -= 2
    emissions[3, is_y] += gap
    emissions[6, is_y] -= 2 * gap
    lattice = Lattice(emissions, transitions, np.array([0, 3, 7, 10, 14]))
    answer = _kernels.current().chain.infer(lattice, everything(labels))
    found = assert_answers(answer, lattice, labels, TOLERANCES[dtype])[slice(*answer.span_bounds[1:3])]
    assert ((found > 0.05) & (found < 0.95)).any()


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_sequence_with_no_path_has_no_spans_and_spoils_no_other(dtype):
    lattice = random_lattice(5, dtype)
    lattice.emissions[6] = -np.inf
    answer = _kernels.current().chain.infer(lattice, everything(LABELS["BIO"]))
    assert np.isneginf(answer.log_z).tolist() == [False, False, False, True, False, False, False]
    assert_answers(answer, lattice, LABELS["BIO"], TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_an_answer_does_not_depend_on_what_else_was_asked(dtype):
    lattice, whole = random_lattice(5, dtype), everything(LABELS["BIO"])
    expected = _kernels.current().chain.infer(lattice, whole)
    for choice in product(*zip(Query(), whole, strict=True)):
        query = Query(*choice)
        answer = _kernels.current().chain.infer(lattice, query)
        for name in (name for name in Query._fields if getattr(query, name)):
            assert getattr(answer, name).tolist() == getattr(expected, name).tolist()
        assert (answer.marginals is None, answer.spans is None) == (not query.marginals, query.spans is None)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-4), (np.float64, 1e-10)])
def test_a_very_long_span(dtype, tolerance, backend):
    """Two paths spell it, and each token lets a little probability leak to the others."""
    labels, length = ("B-X", "I-X", "O"), 1500 if backend == "reference" else 30_000
    random = np.random.default_rng(0)
    emissions, transitions = random.normal(0, 0.3, (length + 2, 3)), random.normal(0, 0.3, (3, 3))
    emissions[[0, -1], 2] += 3
    emissions[1, 0] += 3
    emissions[2:-1, 1] += np.log(3 * length)
    lattice = Lattice(emissions.astype(dtype), transitions.astype(dtype), np.array([0, length + 2]))
    # Shifted so that a path of I-X scores 0, which keeps the sums below small and exact.
    emissions, transitions = (each.astype(float) for each in lattice[:2])
    emissions, transitions = emissions - emissions[:, [1]], transitions - transitions[1, 1]

    alpha = emissions[0]
    for row in emissions[1:]:
        alpha = np.logaddexp.reduce(alpha[:, None] + transitions) + row
    heads = [(before, first) for before in range(3) for first in (0, 1) if first == 0 or before == 2]
    head = np.logaddexp.reduce(
        [emissions[0, i] + transitions[i, j] + emissions[1, j] + transitions[j, 1] for i, j in heads]
    )
    tail = np.logaddexp.reduce((transitions[1] + emissions[-1])[[0, 2]])
    expected = np.exp(head + tail - np.logaddexp.reduce(alpha))
    assert 0.1 < expected < 0.9

    ((span,),) = SpanSpelling(labels).list_spans(_kernels.current().chain.infer(lattice, everything(labels)))
    assert span == (1, length + 1, "X", pytest.approx(expected, rel=tolerance))


# For each kind of tagger: its features, a word as a token, and the word's attributes with their values.
INPUTS = {
    "tokens": (Templates(["word[0]"]), str, lambda word: {f"word[0]={word}": 1}),
    "edges": (
        Templates(["word[0]", "edge(word[0])"]),
        str,
        lambda word: {f"word[0]={word}": 1, f"edge(word[0])={word}": 1},
    ),
    "items": (None, lambda word: {word: len(word)}, lambda word: {word: len(word)}),
    "batch": (None, lambda word: {word: 1, "v": np.array([len(word)])}, lambda word: {word: 1, "v:0": len(word)}),
}


def scores_of(weights, attributes, labels):
    """Of one token, from the weights by their names: its emissions, and the steps into it."""

    def total(kind, *path):
        return sum(value * weights.get((kind, name, *path), 0) for name, value in attributes.items())

    steps = [[weights["transition", i, j] + total("edge", i, j) for j in labels] for i in labels]
    return [total("state", label) for label in labels], steps


@pytest.mark.parametrize("style", ["mild", "extreme"])
@pytest.mark.parametrize(("name", "scheme"), [("BIO", None), ("BIOES", None), ("BIOES", "BIOES"), ("bare", None)])
@pytest.mark.parametrize("kind", INPUTS)
def test_a_tagger(kind, name, scheme, style):
    (features, as_token, attributes_of), labels, random = INPUTS[kind], LABELS[name], np.random.default_rng(0)
    gold = ["B-X", "I-X", "E-X", "S-X", "O"] if scheme else labels
    seen = [[as_token(word)] * len(gold) for word in ("a", "bb", "c")]
    objective = CRF(features, scheme=scheme, all_states=True).objective(seen, [gold] * 3)
    point = draw_scores(random, objective.size, style)
    model, weights = objective.to_model(point), dict(zip(objective.names, point, strict=True))
    assert model.labels == labels

    words = random.choice(["a", "bb", "c", "new"], BOUNDS[-1]).tolist()
    scores = [scores_of(weights, attributes_of(word), labels) for word in words]
    emissions, transitions = (np.array(each, float) for each in zip(*scores, strict=True))
    if scheme:
        steps, first, last = (np.where(each, 0, -np.inf) for each in allowed_transitions(labels, scheme))
        transitions += steps
        emissions[np.unique(BOUNDS)[:-1]] += first
        emissions[np.unique(BOUNDS)[1:] - 1] += last

    X = [list(map(as_token, words[start:end])) for start, end in pairwise(BOUNDS)]
    given = model._chain.scorer._for_tagger(model._chain.scorer.read(iter(X), 0))
    is_allowed = (random.random(emissions.shape) < 0.7) | (np.array(labels) == "O")
    log_mask = np.where(is_allowed, 0, -np.inf).astype(np.float32)
    for mask, scores in ((log_mask, emissions + log_mask), (None, emissions)):
        answer = model._chain.scorer.tagger.infer(given, everything(labels), mask)
        assert_answers(answer, Lattice(scores, transitions, BOUNDS), labels, 1e-5)
    assert len(answer.spans)
    assert_array_equal(answer.path, [labels.index(label) for x in X for label in model.tag(x)])
    allowed = [[set(np.compress(row, labels).tolist()) for row in is_allowed[a:b]] for a, b in pairwise(BOUNDS)]
    masked = model._chain.scorer.tagger.infer(given, everything(labels), log_mask)
    assert model.predict_spans(X, allowed=allowed) == SpanSpelling(labels).list_spans(masked)
