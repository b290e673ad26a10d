"""What a model expects of the files that it is given."""

from typing import NamedTuple

from .._data.columns.model_columns import ModelColumns
from .._data.columns.trained_on import TrainedColumns, TrainedKeys
from .._features.encoders.attributes import AttributeEncoder
from .._features.encoders.encoder import ColumnEncoder
from .._features.encoders.macros import MacroEncoder
from .._model import Model, pipeline_of
from .options import DataOptions


class Expectation(NamedTuple):
    """An expectation says what a model can read. The default is that of training, where there is no model yet."""

    columns: ModelColumns | None = None
    keys: TrainedKeys = TrainedKeys(None, None)
    is_of_texts: bool = False  # whether the model was trained on whole texts
    has_macros: bool = False  # whether the templates are those of CRF++ or Wapiti

    def require_words(self, given: str) -> None:
        """Refuse a model that reads more than words. `given` names the input that has only words, such as "a text"."""
        if self.columns and self.columns.width != 1:
            raise ValueError(f"{given} gives words alone, but the model reads {self.columns.width} columns")


def expectation_of(model: Model, path: str, reading: DataOptions) -> Expectation:
    """Find what the model at a path expects, and refuse one that cannot read what the options describe."""
    pipeline = pipeline_of(model)
    encoder = pipeline.scorer.features.encoder
    if isinstance(encoder, ColumnEncoder):
        if reading.format == "crfsuite":
            raise ValueError(f"{path} reads columns, not the attributes of --format crfsuite")
        trained = pipeline.trained_on if isinstance(pipeline.trained_on, TrainedColumns) else None
        has_macros = isinstance(encoder, MacroEncoder)
        columns = ModelColumns(encoder.n_columns, frozenset(map(str, model.labels)), trained, has_macros)
        keys = pipeline.trained_on if isinstance(pipeline.trained_on, TrainedKeys) else TrainedKeys(None, None)
        is_of_texts = pipeline.tokenizer is not None and trained is None and not pipeline.is_of_tokens
        return Expectation(columns, keys, is_of_texts, has_macros)
    if not isinstance(encoder, AttributeEncoder) or encoder.block_sizes():
        raise ValueError(f"{path} was trained on arrays, which only Python can give it")
    if reading.format != "crfsuite" or reading.columns or reading.label is not None:
        raise ValueError(
            f"{path} was trained on attributes, not on columns or text. Give it attributes in CRFsuite's text format, "
            "with --format crfsuite"
        )
    return Expectation()
