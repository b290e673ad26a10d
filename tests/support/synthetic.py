"""Seeded data sets, small enough for the reference backend."""

import pickle

import numpy as np

from fastcrf import _kernels

WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 127, 129, 300]


def on_reference(compute):
    with _kernels.use("reference"):
        return compute()


def fitted_on_the_fastest(fit):
    """The model that `fit` returns, opened on the present backend."""
    with _kernels.use(_kernels.available()[0]):
        pickled = pickle.dumps(fit())
    return pickle.loads(pickled)


def tagged_words(n_sequences=30, n_labels=3, seed=0, longest=7, noise=0.15):
    """Each word's suffix mostly gives its label away, and each label favours the next."""
    random, X, y = np.random.default_rng(seed), [], []
    for _ in range(n_sequences):
        labels = [int(random.integers(n_labels))]
        for _ in range(random.integers(longest)):
            labels.append((labels[-1] + 1) % n_labels if random.random() < 0.5 else int(random.integers(n_labels)))
        hints = [int(random.integers(n_labels)) if random.random() < noise else label for label in labels]
        X.append([f"{random.choice(['ba', 'Ko', 'mé', '字', 'Z9'])}{hint:03}" for hint in hints])
        y.append([f"L{label:03}" for label in labels])
    return X, y


def as_dicts(X):
    return [[{"bias": 1, "tail": word[-3:], "head": word[0], "size": len(word) / 4 - 1.1} for word in x] for x in X]


def entities(n_sequences=40, seed=0):
    """BIO labels, with words that suggest them without fixing them."""
    random, X, y = np.random.default_rng(seed), [], []
    words = {"O": ["the", "met", "in", "May"], "PER": ["Ana", "Li", "May", "York"], "LOC": ["York", "New", "Li"]}
    for _ in range(n_sequences):
        labels = []
        for kind in random.choice(["O", "O", "PER", "LOC"], random.integers(1, 4)).tolist():
            labels += ["O"] if kind == "O" else [f"B-{kind}", *[f"I-{kind}"] * random.integers(3)]
        X.append([str(random.choice(words[label.split("-")[-1]])) for label in labels])
        y.append(labels)
    return X, y


def draw_scores(random, shape, style):
    """Multiples of 1 / 256, whose sums are exact in float32. Where the extreme parts tie, the small parts decide."""
    scores = np.round(random.normal(size=shape) * 256) / 256
    if style == "extreme":
        scores += 150 * random.integers(-1, 2, shape)
    if style == "forbidden":
        scores[random.random(shape) < 0.25] = -np.inf
    return scores
