"""python -m benchmarks [NAME ...]: ratios to python-crfsuite. docs/performance.md has the method."""

from pathlib import Path

import click

import fastcrf

from . import drop_in, layer, optimisers, resources, rust_peers, tagging, training
from .bench import Bench
from .timing import HEADER

MEASURES = {
    measure.__name__: measure
    for measure in (
        tagging.tag,
        tagging.tag_morph,
        tagging.marginals,
        tagging.load,
        training.fit_chunk,
        training.fit_ner,
        training.iteration,
        training.sgd,
        drop_in.compat_tag,
        drop_in.compat_epochs,
        drop_in.compat_accuracy,
        drop_in.tutorial_fit,
        drop_in.tutorial_search,
        layer.layer,
        layer.layer_memory,
        rust_peers.crfs,
        rust_peers.underthesea,
        resources.memory,
        resources.growth,
        resources.threads,
        resources.command,
        optimisers.grid,
        optimisers.defaults,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--data", envvar="FASTCRF_DATA", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--models", default=".benchmarks", type=Path, help="Where trained models are kept between runs.")
@click.option("--rounds", default=5, type=click.IntRange(1))
def main(names: tuple[str, ...], data: Path, models: Path, rounds: int) -> None:
    """Run the named measurements, or all of them. The corpora are in --data, or in FASTCRF_DATA."""
    models.mkdir(exist_ok=True)
    print(f"fastcrf {fastcrf.__version__} on {fastcrf.backend()}, {rounds} rounds\n\n{HEADER}")
    for name in names or MEASURES:
        MEASURES[name](Bench(data, models, rounds))


main()
