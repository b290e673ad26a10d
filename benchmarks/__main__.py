"""python -m benchmarks [NAME ...]: ratios to other libraries. docs/performance.md has the method."""

from importlib import import_module
from pathlib import Path

import click

import fastcrf

from . import results, timing
from .bench import Bench

# A module is imported when its turn comes, so that torch is not in the process while tagging is timed.
MODULES = {
    "tagging": ("tag", "tag_morph", "marginals", "load", "spans", "macros"),
    "texts": ("text", "text_spacy", "text_growth", "tables", "parquet"),
    "documents": ("document_accuracy", "tuned_documents", "recipe_parts", "recipe_costs"),
    "accuracy": ("token_accuracy", "stochastic_accuracy", "horses"),
    "release": ("release_tokens", "release_texts", "release_start", "release_others"),
    "serving": ("news_peers", "server_memory", "interrupt"),
    "distilling": ("distill", "distill_time", "distill_speed"),
    "knowledge": ("noisy", "vector_accuracy", "gazetteer"),
    "training": ("fit_chunk", "fit_ner", "fit_morph", "iteration", "sgd"),
    "cliffs": ("cliffs", "thresholds", "objective_call", "stream_step"),
    "drop_in": ("compat_tag", "compat_epochs", "compat_accuracy", "tutorial_fit", "tutorial_search"),
    "rust_peers": ("crfs", "underthesea"),
    "resources": ("memory", "growth", "threads", "command"),
    "endurance": ("endurance",),
    "optimisers": ("grid", "defaults"),
    "graphs": ("belief_propagation", "graph_growth"),
    "images": ("dense", "cut", "image_growth"),
    "cuts": ("cut_growth",),
    "release_training": ("release_fits", "release_large_fits", "large_fit_threads"),
    "scaling": ("ten_million", "cluster_passes", "cluster_accuracy"),
    "hosts": ("hosts",),
    "layer": ("layer", "layer_threads", "layer_memory", "layer_gpu"),
    "fine_tuning": ("fine_tune",),
    "choice": ("choice_news", "choice_addresses", "choice_noisy"),
    "guides": ("redaction", "fields", "requests"),
}
MEASURES = {name: module for module, names in MODULES.items() for name in names}
HEADLINE = "news_peers tag load fit_chunk fit_ner dense cut layer"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--data", envvar="FASTCRF_DATA", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--models", default=".benchmarks", type=Path, help="Where trained models are kept between runs.")
@click.option("--rounds", default=5, type=click.IntRange(1))
@click.option("--slow-rounds", default=1, type=click.IntRange(1), help="For runs that take minutes each.")
@click.option("--save", is_flag=True, help="Keeps the named measurements in results.json too.")
def main(names: tuple[str, ...], data: Path, models: Path, rounds: int, slow_rounds: int, save: bool) -> None:
    """Run the named measurements. With no name, run the headline ones and keep them in results.json.

    The corpora are in --data, or in FASTCRF_DATA."""
    saved = results.resume() if save or not names else None
    models.mkdir(exist_ok=True)
    print(f"fastcrf {fastcrf.__version__} on {fastcrf.backend()}, {rounds} rounds\n\n{timing.HEADER}")
    for name in names or HEADLINE.split():
        timing.rows.clear()
        getattr(import_module(f".{MEASURES[name]}", __package__), name)(Bench(data, models, rounds, slow_rounds))
        if saved:
            saved["measurements"][name] = timing.rows.copy()
            saved["commits"][name] = results.commit()
            results.write(saved)


main()
