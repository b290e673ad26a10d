"""A trained chain: its tokenizer, its scorer, its queries and its files."""

from .model import Model, pipeline_of
from .pipeline import Pipeline, replace

__all__ = ["Model", "Pipeline", "pipeline_of", "replace"]
