"""The choice of defaults: "auto" against "lbfgs" on every corpus, and c2 on development sets."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import fastcrf
from fastcrf import metrics

from .bench import Bench
from .timing import duration, timed
from .workloads import WORKLOADS, read_letters

PENALTIES = list(product((0, 0.1, 1), (0.01, 0.1, 1, 10)))
C2_CHOICES = (0.01, 0.03, 0.1, 0.3, 1)
WNUT = "wnut17/wnut17train.conll", "wnut17/emerging.dev.conll"
DEVELOPMENT = [
    ("`pos`, accuracy", metrics.token_accuracy, WORKLOADS["pos"].train, WORKLOADS["pos"].dev),
    ("`ner`, span F1", metrics.span_f1, WORKLOADS["ner"].train, WORKLOADS["ner"].dev),
    ("`wnut17`, span F1", metrics.span_f1, *WNUT),
]


def _corpora(bench: Bench) -> Iterator[tuple[str, Any, Any]]:
    for name, workload in WORKLOADS.items():
        yield name, workload.templates, bench.read(name, "train")
    yield "letters", None, read_letters(bench.corpora, "train")


def grid(bench: Bench) -> None:
    """One run of each fit, to default stopping."""
    print("\n| Corpus | c1 | c2 | L-BFGS | Auto | Ratio | Auto's objective | Auto's algorithms |\n" + "|---" * 8 + "|")
    for name, features, train in _corpora(bench):
        for c1, c2 in PENALTIES:
            crfs = [fastcrf.CRF(features, algorithm=each, c1=c1, c2=c2, n_jobs=2) for each in ("lbfgs", "auto")]
            auto_time = timed(crfs[1].fit, *train)[0]
            used = list(dict.fromkeys(record["algorithm"] for record in crfs[1].history_))
            lbfgs_time = timed(crfs[0].fit, *train)[0]
            excess = crfs[1].history_[-1]["objective"] / crfs[0].history_[-1]["objective"] - 1
            times = f"{duration(lbfgs_time)} | {duration(auto_time)} | {lbfgs_time / auto_time:.2f}x"
            print(f"| `{name}` | {c1} | {c2} | {times} | {excess:+.4%} | {', '.join(used)} |", flush=True)


def defaults(bench: Bench) -> None:
    """Default templates on words alone, scored on development sets."""
    print(f"\n| c2 | {' | '.join(map(str, C2_CHOICES))} |\n" + "|---" * (len(C2_CHOICES) + 1) + "|")
    for name, metric, train, dev in DEVELOPMENT:
        train, (X, y) = (
            fastcrf.read_conll(bench.corpora / path, columns=["form" if "conllu" in path else 0])
            for path in (train, dev)
        )
        scores = (100 * metric(y, fastcrf.CRF(c2=c2).fit(*train).predict(X)) for c2 in C2_CHOICES)
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} |", flush=True)
