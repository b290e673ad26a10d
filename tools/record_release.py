"""python -m tools.record_release NAME: freezes what the installed fastcrf promises, in tests/samples/releases/NAME.

Run it once for each release. The tests then hold all later code to these signatures and pickles.
"""

import importlib
import inspect
import json
import pickle
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastcrf
from fastcrf._cli import commands

MODULES = [
    "fastcrf",
    "fastcrf.chain",
    "fastcrf.compat",
    "fastcrf.compat.pycrfsuite",
    "fastcrf.compat.sklearn_crfsuite",
    "fastcrf.compat.sklearn_crfsuite.metrics",
    "fastcrf.dask",
    "fastcrf.frames",
    "fastcrf.graph",
    "fastcrf.image",
    "fastcrf.metrics",
    "fastcrf.plot",
    "fastcrf.torch",
    "fastcrf.training",
]
BESIDE_ALL = {"fastcrf.torch": ["TransformerCRF"]}  # public too, but in need of a further package
RELEASES = Path(__file__).parents[1] / "tests" / "samples" / "releases"

WORDS = [["Ana", "Li", "met", "Bo"], ["Bo", "left"], ["met", "Ana"]]
LABELS = [["B-P", "I-P", "O", "B-P"], ["B-P", "O"], ["O", "B-P"]]
NAMED = [[{"word": word, "size": len(word) / 3} for word in words] for words in WORDS]
BLOCKS = [[{"word": word, "vector": np.array([len(word), word.istitle()])} for word in words] for words in WORDS]
MATRICES = [np.array([token["vector"] for token in tokens]) for tokens in BLOCKS]
TEXTS = ["Ana Li met Bo.", "Bo left, e-mail him.", "met Ana"]
SPANS = [[(0, 6, "P"), (11, 13, "P")], [(0, 2, "P")], [(4, 7, "P")]]
INPUTS = {"words": WORDS, "named": NAMED, "blocks": BLOCKS, "matrices": MATRICES}


def describe_parameters(function: Any) -> list[list[str | None]]:
    """Each parameter's name, kind and default."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def describe_members(name: str, kind: type) -> Iterator[tuple[str, Any]]:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fastcrf")]
    for member in {member for base in ours for member in vars(base) if not member.startswith("_")}:
        found = getattr(kind, member)
        is_method = inspect.isfunction(found) or inspect.ismethod(found)
        yield f"{name}.{member}", describe_parameters(found) if is_method else None


def describe_api() -> dict[str, Any]:
    """The parameters of every public name (None where users do not call it), and the options of every command."""
    described: dict[str, Any] = {}
    for module in map(importlib.import_module, MODULES):
        for name in [*module.__all__, *BESIDE_ALL.get(module.__name__, ())]:
            found = getattr(module, name)
            parameters = describe_parameters(found) if callable(found) else None
            is_private = any(each[0].startswith("_") for each in parameters or [])
            described[f"{module.__name__}.{name}"] = None if is_private else parameters
            if inspect.isclass(found):
                described.update(describe_members(f"{module.__name__}.{name}", found))
    for name, command in commands.commands.items():
        for option in command.params:
            default = option.default if isinstance(option.default, str | int | float) else None
            for flag in option.opts:
                described[f"fastcrf {name} {flag}"] = {"required": option.required, "default": default or None}
    return described


def title_functions(before: str | None, label: str, words: list[str], i: int) -> Iterator[tuple[Any, float]]:
    yield (before, label), 1.0
    yield (label, words[i].istitle()), 1.0


def teacher(texts: list[str]) -> list[list[tuple[int, int, str]]]:
    return [[(*found.span(), "P") for found in re.finditer(r"Ana( Li)?|Bo", text)] for text in texts]


def sample_graph() -> Any:
    factors = {
        "next": fastcrf.graph.Factors([[0, 1], [1, 2]]),
        "same": fastcrf.graph.Factors([[0, 2]], [[0.5]], potts=True),
    }
    return fastcrf.graph.Graph([[1.0, 0], [0, 1], [1, 1]], factors)


def sample_picture() -> tuple[Any, Any]:
    """Make the probabilities of two labels, and an image."""
    image = np.arange(36, dtype=np.uint8).reshape(3, 4, 3) * 7
    sure = 0.2 + 0.6 * (np.arange(12).reshape(3, 4) % 5 > 1)
    return np.stack([sure, 1 - sure], axis=-1), image


def make_samples() -> dict[str, Any]:
    """Objects that users pickle. The name of a chain's model or estimator begins with its key in INPUTS."""
    from fastcrf.compat import sklearn_crfsuite

    templates = fastcrf.Templates(["word[0]", 'edge(member(word[0], "names"))'], lexicons={"names": ["Bo"]})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "template").write_text("U0:%x[0,0]\nB\n")
        macros = fastcrf.Templates.from_file(Path(folder, "template"))
    adam = fastcrf.training.Adam(batch_size=2)
    samples = {
        "words, templates": fastcrf.CRF(templates, scheme="BIO", algorithm=fastcrf.training.LBFGS(3)),
        "words, macros": fastcrf.CRF(macros, algorithm=fastcrf.training.SGD()),
        "words, functions": fastcrf.FunctionCRF(title_functions),
        "named, AROW": fastcrf.CRF(algorithm=fastcrf.training.AROW(), max_iter=2),
        "named, stand-in": sklearn_crfsuite.CRF(max_iterations=2),
        "blocks, passive-aggressive": fastcrf.CRF(algorithm=fastcrf.training.PassiveAggressive(), max_iter=2),
        "matrices, estimator": fastcrf.CRF(max_iter=2),
    }
    for name, estimator in samples.items():
        estimator.fit(INPUTS[name.split(",")[0]], LABELS)
    samples["words, stream"] = fastcrf.CRF(templates, algorithm=adam).partial_fit(WORDS, LABELS, n_sequences=6)
    samples["words, model"] = samples["words, templates"].model_
    samples["spans"] = samples["words, functions"].predict_spans(WORDS)  # which also fills that model's caches
    samples["explanation"] = samples["words, model"].explain(WORDS[1])
    samples["constraints"] = fastcrf.allowed_transitions(["B-P", "I-P", "O"], "BIO")
    samples["forward-backward"] = fastcrf.chain.forward_backward([[0.0, 1]], np.eye(2))
    samples["cluster estimator"] = fastcrf.dask.DaskCRF(c2=3)
    samples["graph"] = sample_graph()
    samples["graph estimator"] = fastcrf.graph.GraphCRF(max_iter=3).fit([sample_graph()], [[0, 1, 2]])
    samples["factor graph"] = samples["graph estimator"].model_.factor_graph(sample_graph())

    vectors = fastcrf.Vectors(["Ana", "Bo", "met"], [[2, 0], [2, 0.5], [0, 2]])
    informed = fastcrf.Templates.default(lexicons={"names": {"Ana Li": "whole", "Bo": "short"}}, vectors={"v": vectors})
    informed += [r'match(word[0], r"^\w\w$")']
    samples["words, vectors"] = fastcrf.CRF(informed).fit(WORDS, LABELS)
    samples["words, biased model"] = samples["words, vectors"].model_.with_bias({"O": -1})
    samples["words, stream by SGD"] = fastcrf.CRF(templates, c1=0.1).partial_fit(WORDS, LABELS, n_sequences=6)
    samples["texts, estimator"] = fastcrf.TextCRF(informed).fit(TEXTS, SPANS)
    samples["texts, pattern"] = fastcrf.TextCRF(tokenizer=fastcrf.Tokenizer(pattern=r"[\w-]+|\S")).fit(TEXTS, SPANS)
    samples["entities"] = samples["texts, pattern"].predict(TEXTS)
    samples["texts, nested"] = fastcrf.TextCRF().fit(TEXTS, [[*SPANS[0], (4, 6, "Q")], *SPANS[1:]])
    pages = [f"{TEXTS[0]} On day {day} {TEXTS[1]}" for day in range(20)]
    with_context = fastcrf.TextCRF().fit(pages, teacher(pages))
    samples["texts, with context"] = with_context
    samples["texts, student"] = fastcrf.distill(teacher, pages, verbose=False)
    samples["cluster estimator, of texts"] = fastcrf.dask.DaskTextCRF(c2=3)
    # At the spatial width 1, some pixels lie between two simplices, and rounding chooses one.
    samples["dense CRF"] = fastcrf.image.DenseCRF(spatial=(3, 3), bilateral=(4, 20, 3))
    samples["dense CRF, automatic"] = fastcrf.image.DenseCRF(spatial=None)
    return samples


def observe(name: str, sample: Any) -> list[float]:
    """Numbers that depend on all that a sample holds."""
    kind = name.split(",")[0]
    X = INPUTS.get(kind)
    if "stand-in" in name:
        tables = [[list(token.values()) for token in tokens] for tokens in sample.predict_marginals(X)]
    elif "stream" in name:
        tables = sample.partial_fit(X, LABELS).predict_marginals(X)
    elif name.startswith("texts"):
        tables = [[entity.start, entity.end, entity.probability] for row in sample.predict(TEXTS) for entity in row]
    elif X is not None:
        tables = [*sample.predict_marginals(X), [span.probability for span in sample.predict_spans(X)[0]]]
    else:
        tables = {
            "spans": lambda: [[span.end, span.probability] for span in sample[0]],
            "entities": lambda: [[entity.end, entity.probability] for entity in sample[0]],
            "dense CRF": lambda: [sample.predict_marginals(*sample_picture())],
            "explanation": lambda: [[each.transition, len(each.attributes)] for each in sample],
            "constraints": lambda: [sample.transitions, sample.start],
            "forward-backward": lambda: [sample.marginals],
            "cluster estimator": lambda: [sample.get_params()["c2"]],
            "graph": lambda: [sample.node_features, sample.factors["same"].features, sample.factors["same"].potts],
            "graph estimator": lambda: sample.predict_marginals([sample_graph()]),
            "factor graph": lambda: [sample.infer().marginals, sample.infer(method="bp").marginals],
        }[kind]()
    return np.concatenate([np.ravel(table) for table in tables]).astype(float).round(7).tolist()


def write_json(path: Path, contents: dict[str, Any]) -> None:
    """An entry on each line."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(contents.items())]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def record(folder: Path) -> None:
    folder.mkdir(parents=True)
    write_json(folder / "api.json", describe_api())
    with warnings.catch_warnings(action="ignore"):
        pickled = pickle.dumps(make_samples())
    (folder / "samples.pickle").write_bytes(pickled)
    write_json(folder / "samples.json", {name: observe(name, sample) for name, sample in pickle.loads(pickled).items()})


if __name__ == "__main__":
    from tools import record_release  # so that the pickles name this module, and not __main__

    record_release.record(RELEASES / sys.argv[1])
