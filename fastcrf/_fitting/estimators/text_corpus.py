"""The texts of a fit, wherever they lie. `TextFit` asks its questions in the order that they have here."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from ..._data.learnt_cuts import tokenizer_for_spans
from ..._data.sequences import LabelledTokens
from ..._data.tokenizer import Tokenizer
from ..._kernels.contract.sentences import Segmenting
from ..._model.scorer import Adjustment, Scorer
from ..data.examples import NoTokens
from ..texts.alignment import Alignment, AnnotatedTexts
from ..texts.sentences import LabelledSentences
from ..texts.text_rules import segmenting_for
from .crf import CRF
from .recipe import ChainFit


class LayerFit(Protocol):
    """A layer's fit has read its data. `crf` has the settings, and gets the history."""

    crf: CRF

    def adjustment(self, may_have_context: bool) -> Adjustment: ...

    def finish(self, adjustment: Adjustment) -> Scorer: ...


Layer = Callable[[CRF, LabelledTokens | None, bool], LayerFit]  # from the settings, a validation set, and `plain`


def local_layer(sentences: LabelledSentences) -> Layer:
    return lambda crf, validation, plain: ChainFit(crf, sentences, validation, plain)


class TextCorpus(Protocol):
    def learn_tokenizer(self, given: Tokenizer) -> Tokenizer:
        """Add the cuts that the spans need."""

    def align(self, tokenizer: Tokenizer) -> int:
        """Cut the texts into tokens, and count the layers of spans. With no token it raises NoTokens."""

    def learn_segmenting(self) -> Segmenting: ...

    def describe_moves(self) -> str | None:
        """Say which spans cannot be learnt as they were given, if any."""

    def layers(self, segmenting: Segmenting | None, scheme: str) -> Iterator[Layer]: ...


class ListedTexts:
    """Listed texts are a corpus in this process."""

    def __init__(self, texts: Any, spans: Any, sample_weight: Any) -> None:
        self.annotated = AnnotatedTexts.read(texts, spans, sample_weight)

    def learn_tokenizer(self, given: Tokenizer) -> Tokenizer:
        return tokenizer_for_spans(self.annotated.texts, self.annotated.known_spans(), given)

    def align(self, tokenizer: Tokenizer) -> int:
        self.tokenizer = tokenizer
        self.alignment = Alignment(self.annotated, tokenizer)
        if not self.alignment.tokens.bounds[-1]:
            raise NoTokens
        return self.alignment.n_layers

    def learn_segmenting(self) -> Segmenting:
        return segmenting_for(self.alignment, self.tokenizer)

    def describe_moves(self) -> str | None:
        return self.alignment.describe_moves()

    def layers(self, segmenting: Segmenting | None, scheme: str) -> Iterator[Layer]:
        return map(local_layer, self.alignment.layer_sentences(segmenting, scheme))
