"""What `TransformerCRF` returns for a batch."""

from dataclasses import dataclass
from typing import Any, NoReturn

from torch import Tensor

from .._core.extras import needs_extra

with needs_extra("transformers", "transformers accelerate", "torch.TransformerCRF"):
    from transformers.utils import ModelOutput

UNKNOWN_STARTS = (
    "the CRF layer needs to know which pieces begin words, and this tokenizer's ids do not show that. "
    'For Trainer.predict, give each example "labels": align_labels(pieces.word_ids(), [0] * len(words)). '
    "In a call of your own or an export, pass word_starts. For raw texts, use predict_entities"
)


@dataclass
class TaggerOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None
    emissions: Tensor | None = None
    hidden_states: Any = None
    attentions: Any = None


class UndecodedOutput(dict[str, Any]):
    """An undecoded output has the network's results by name, and refuses every way of reading `logits`."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise ValueError(UNKNOWN_STARTS)

    logits = property(_refuse)
    items = values = to_tuple = _refuse  # which is how Trainer and accelerate read them

    def __missing__(self, key: Any) -> NoReturn:
        if key == "logits" or not isinstance(key, str):
            self._refuse()
        raise KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self._refuse() if key == "logits" else super().get(key, default)

    def __getattr__(self, name: str) -> Any:
        if name not in TaggerOutput.__dataclass_fields__:
            raise AttributeError(name)
        return self.get(name)
