"""fastcrf bench"""

import json
from typing import TYPE_CHECKING

import click

from .._benchmarking.timing import duration, figure
from .._core.errors import InputError
from .._core.threads import count_threads
from .._kernels import backend
from . import options
from .expectation import Expectation
from .fitting import read_like
from .options import DataOptions
from .output import echo, say
from .sources import Source, open_source

if TYPE_CHECKING:
    from .._benchmarking.comparison import Result
    from .._benchmarking.samples import Sample

MEASURES = {"span_f1": "Span F1", "token_accuracy": "Accuracy"}


def _read(data: Source, test_path: str | None) -> tuple["Sample", "Sample"]:
    from .._benchmarking.samples import of_sequences, of_texts

    examples = data.examples()
    name = data.name
    read = of_texts if data.has_texts else of_sequences
    held_out = read_like(test_path, data) if test_path else None
    try:
        train = read(*examples.listed()) if data.has_texts else of_sequences(examples.X, examples.y)
        if held_out is None:
            return train.split()
        name = str(test_path)
        return train, read(*held_out)
    except InputError:
        raise
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _cells(result: "Result") -> list[str]:
    train_ratio, tag_ratio = (f"{figure(ratio)}x" if ratio else "" for ratio in (result.train_ratio, result.tag_ratio))
    name = result.tool if result.agreement is None else f"  {result.tool}"
    return [
        *(name, f"{result.train_tokens:,}", duration(result.train_seconds), train_ratio),
        *(f"{result.test_tokens:,}", figure(result.tokens_per_second), tag_ratio),
        *(f"{result.score:.1%}", "" if result.agreement is None else f"{result.agreement:.2%}"),
    ]


def _table(results: list["Result"]) -> str:
    measure = " or ".join(dict.fromkeys(MEASURES[result.measure] for result in results))
    rows = [["", "Trained on", "in", "Ratio", "Tagged", "Tokens/s", "Ratio", measure, "Labels agree"]]
    rows += map(_cells, results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _notes(results: list["Result"], sizes: dict[str, int], is_split: bool, n_threads: int) -> str:
    tools = {result.tool for result in results}
    test = "The end of the file was held out" if is_split else "The test set is --test"
    notes = [
        f"It read {sizes['train_tokens']:,} tokens to train on and {sizes['test_tokens']:,} to tag. {test}.",
        "Each tool had a random sample of those, as large as its time allowed.",
        "An indented row is fastcrf on the sample of the row above, with how many times as fast it is.",
        f"fastcrf ({backend()}) trained with up to {n_threads} thread(s). All else had one.",
    ]
    if "TextCRF" in tools:
        notes.append("TextCRF goes from texts to entities by its recipe. The other rows are plain fits on sentences.")
    if "python-crfsuite" in tools:
        notes.append("python-crfsuite got the same features ready made, and the time to make them is not counted.")
    else:
        notes.append("To compare with CRFsuite too, install python-crfsuite.")
    return "\n".join(notes)


@click.command()
@click.argument("path", metavar="DATA")
@click.option("--test", "test_path", metavar="DATA", help="What to tag. By default, the last fifth of DATA.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@click.option("--seconds", default=60.0, type=click.FloatRange(0, 10**6), help="About how long to take. By default 60.")
@options.data_options
@options.units
@options.n_jobs
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def bench(
    path: str, test_path: str | None, as_json: bool, seconds: float, reading: DataOptions, n_jobs: int, quiet: bool
) -> None:
    """Time training and tagging on your own data, beside the reference backend and python-crfsuite.

    DATA is as in train. Each tool gets as large a sample as the time allows, and fastcrf is timed on that too.
    """
    from .._benchmarking.comparison import run_benchmark

    n_threads = count_threads(n_jobs)
    with open_source(path, reading, Expectation()) as data, data.locating_errors():
        train, test = _read(data, test_path)
    results = run_benchmark(
        train, test, data.features, n_jobs, seconds, lambda name: None if quiet else say(f"timing {name}")
    )
    sizes = {"train_tokens": train.n_tokens, "test_tokens": test.n_tokens}
    if as_json:
        rows = [result._asdict() for result in results]
        echo(json.dumps({"backend": backend(), "threads": n_threads, **sizes, "results": rows}))
    else:
        echo(f"{_table(results)}\n\n{_notes(results, sizes, not test_path, n_threads)}")
