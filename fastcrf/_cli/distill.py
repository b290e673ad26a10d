"""fastcrf distill"""

import os
from contextlib import suppress

import click

from .._core.errors import InputError, located
from .._core.strings import shown
from .._data.tokenizer import Tokenizer
from . import options
from .entity_writer import Text
from .expectation import Expectation
from .features import FeatureOptions
from .options import DataOptions
from .output import check_model_path, echo, say
from .sources.opening import TaggingOptions, list_files, open_each
from .sources.texts import TextSource


def _read_texts(files: list[str], reading: DataOptions, whole: bool) -> list[Text]:
    texts: list[Text] = []
    tagging = None if whole else TaggingOptions(wants_lines=False, writes_texts=False, wants_words=False)
    for source in open_each(files, reading, Expectation(is_of_texts=True), tagging):
        if not isinstance(source, TextSource):
            problem = f"{source.name} has tokens, and a teacher reads texts"
            raise ValueError(f"{problem}. For a column file, pass --format annotations, and for lines --format lines")
        texts += [each._replace(fields={}) for batch in source.batches() for each in batch if each.text]
        source.finish()
    return texts


@click.command()
@click.argument("teacher")
@click.argument("paths", metavar="DATA...", nargs=-1, required=True)
@click.option("--output", "-o", required=True, metavar="MODEL", help="Where to save the student.")
@click.option("--whole", is_flag=True, help="Read each file as one text.")
@click.option(
    "--share",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="The most that the teacher reads, as a share of all tokens. By default, all.",
)
@click.option("--cache", metavar="FILE", help="Keep the teacher's answers here, and ask it only for the others.")
@click.option("--vectors", metavar="NAME_OR_FILE", help="Word vectors: a text file, or a Hugging Face model.")
@options.tokenizer
@options.data_options
@options.n_jobs
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def distill(
    teacher: str,
    paths: tuple[str, ...],
    output: str,
    whole: bool,
    share: float,
    cache: str | None,
    vectors: str | None,
    tokenizer: str | None,
    reading: DataOptions,
    n_jobs: int,
    quiet: bool,
) -> None:
    """Train a fast model on what a slow one finds in texts that have no labels.

    TEACHER is the name or folder of a Hugging Face token classifier, or of a spaCy pipeline. DATA is as in tag. Without
    --cache, the teacher's answers are kept beside MODEL until that is saved, so a run that was stopped goes on.
    """
    from .._distilling.distill import run_distillation
    from .._fitting.estimators.text_crf import TextCRF

    options.check_needs(("--whole", whole, "plain files, and no other format", not reading.names_parts))
    answers = cache or f"{output}.answers.jsonl"
    written = {os.path.realpath(output), os.path.realpath(answers)}
    named = [os.path.realpath(path) for path in (*paths, vectors) if path]
    if len(written) == 1 or not written.isdisjoint(named):
        raise ValueError("MODEL, --cache and the inputs must all be different files")
    check_model_path(output)
    files = [path for path in list_files(paths) if os.path.realpath(path) not in written]
    texts = _read_texts(files, reading, whole)
    features = FeatureOptions.read(None, (), vectors).for_columns(1)
    estimator = TextCRF(features, tokenizer=Tokenizer(tokenizer) if tokenizer else "auto", n_jobs=n_jobs)
    try:
        student, report = run_distillation(
            teacher, [each.text or "" for each in texts], estimator, share, answers, not quiet
        )
    except InputError as error:
        raise error if error.sequence is None else located(error, texts[error.sequence].place) from None
    student.model_.save(output)
    if not cache:
        with suppress(FileNotFoundError):
            os.remove(answers)
    echo(report)
    if not quiet:
        say(f"saved {shown(output)}")
