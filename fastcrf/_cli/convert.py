"""fastcrf convert"""

import os

import click

from .._loading import load_chain
from .._model.model import FORMATS
from .output import check_model_path


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("output", metavar="OUT")
@click.option("--to", "format", default="fastcrf", show_default=True, type=click.Choice(FORMATS), help="OUT's format.")
def convert(model_path: str, output: str, format: str) -> None:
    """Rewrite a model of fastcrf, CRFsuite, CRF++ or Wapiti in another format."""
    if os.path.realpath(output) == os.path.realpath(model_path):
        raise ValueError(f"{output} is the input: name another file, so that the original is kept")
    check_model_path(output)
    load_chain(model_path).save(output, format)
