"""fastcrf tag"""

import click

from .._core.limits import MAX_TOP_K
from .._core.threads import map_in_order
from .._data.annotations.writing import IMPORT_FORMATS
from .._loading import load_chain
from . import options
from .answers import Request
from .entity_writer import HTML, EntityOptions
from .expectation import expectation_of
from .options import DataOptions
from .output import check_apart_from_output, standard_output
from .sources.opening import TaggingOptions, list_files, open_each
from .sources.source import is_live
from .tagging import TagCommand


class Output:
    """The output writes to standard output at once, and remembers its last two bytes."""

    def __init__(self) -> None:
        self.stream = standard_output()
        self.end = b"\n\n"

    def write(self, data: bytes) -> None:
        self.stream.write(data)
        self.stream.flush()
        self.end = (self.end + data[-2:])[-2:]

    def end_sequence(self) -> None:
        if self.end != b"\n\n":
            self.write(b"\n")


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[DATA]...", default="-")
@click.argument("more_paths", metavar="", nargs=-1)
@click.option("--text", is_flag=True, help="Read one sequence a line, split on white space.")
@click.option("--raw", is_flag=True, help="Read one text a line, as a model of texts does by itself.")
@click.option("--whole", is_flag=True, help="Read each file as one text.")
@click.option("--html", is_flag=True, help="Write a page with the texts' entities highlighted.")
@click.option("--to", type=click.Choice(list(IMPORT_FORMATS)), help="Write a file to correct in that tool.")
@click.option("--min-probability", type=click.FloatRange(0, 1), help="Leave out the entities that are less probable.")
@click.option("--labels", multiple=True, metavar="LIST", help="Keep only the entities of these kinds, as in PER,LOC.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="Cover every token that is at least so likely to lie in an entity. A lower one finds more.",
)
@options.tokenizer
@click.option("--confidence", is_flag=True, help="Add each label's probability.")
@click.option("--jsonl", is_flag=True, help="Write a JSON object for each sequence.")
@click.option("--spans", is_flag=True, help="Write JSON Lines with spans and their probabilities.")
@click.option("--top-k", type=click.IntRange(1, MAX_TOP_K), metavar="K", help="Write JSON Lines with the K best paths.")
@options.data_options
@options.n_jobs
def tag(
    model_path: str,
    path: str,
    more_paths: tuple[str, ...],
    text: bool,
    raw: bool,
    whole: bool,
    html: bool,
    to: str | None,
    min_probability: float | None,
    labels: tuple[str, ...],
    threshold: float | None,
    tokenizer: str | None,
    confidence: bool,
    jsonl: bool,
    spans: bool,
    top_k: int | None,
    reading: DataOptions,
    n_jobs: int,
) -> None:
    """Label files, the files in folders, or standard input.

    Texts give JSON Lines, which keep the fields of their records. A column file comes back in UTF-8 with a label column
    added, and CoNLL-U filled in.
    """
    form = HTML if html else to
    options.check_needs(("--to", to, "no --html beside it", not html))
    if (
        (text and whole)
        or (text and (raw or form or reading.format not in (None, "columns")))
        or (whole and reading.names_parts)
    ):
        raise click.UsageError("--text, --raw and --whole each read plain lines or files, and go with no other format")
    model = load_chain(model_path)
    expected = expectation_of(model, model_path, reading)
    request = Request(confidence, top_k, spans, jsonl or spans or bool(top_k))
    tagger = TagCommand(model, request, EntityOptions(tokenizer, min_probability or 0, labels, threshold, form))
    frame, has_answers = tagger.entities.frame(), False
    files = list_files((path, *more_paths))
    check_apart_from_output(files)
    output = Output()
    for number, source in enumerate(
        open_each(files, reading, expected, None if whole else TaggingOptions(raw, bool(form), text))
    ):
        has_texts = source.has_texts
        options.check_needs(
            (
                "each of --confidence and --top-k",
                confidence or top_k,
                "tokens, as with --text or --format columns",
                not has_texts,
            ),
            ("--html", html, "whole texts", has_texts),
            ("--to", to, "whole texts", has_texts),
            ("--min-probability", min_probability is not None, "whole texts, as with --raw", has_texts),
            ("--labels", labels, "whole texts, as with --raw", has_texts),
            ("--threshold", threshold is not None, "whole texts, as with --raw", has_texts),
            ("--tokenizer", tokenizer, "whole texts, as with --raw", has_texts),
        )
        work = source.tagging(tagger)
        if not number:
            output.write(frame.start)
        if work.needs_break:
            output.end_sequence()
        output.write(work.head)
        # Threads read ahead, and a program at the other end of a pipe may be waiting for its answer.
        for answer in map_in_order(
            work.make_output, work.batches, n_jobs if work.suits_threads and not is_live(source.path) else 1
        ):
            output.write(frame.separator + answer if has_answers and answer else answer)
            has_answers |= bool(answer)
        source.finish()
    output.write(frame.end)
