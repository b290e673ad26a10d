"""The inside of a model, as the adapters and the commands use it."""

from .._data.tokenizer import Tokenizer, as_tokenizer
from .chain import Chain
from .extraction import Extractor, check_min_probability
from .formats import container, native
from .scorer import Scorer

USUAL_TOKENIZER = Tokenizer()


class Pipeline:
    """A pipeline has a model's three steps: a tokenizer, a scorer and a chain.

    Pipelines of one scorer share its compiled tables, so another tokenizer costs nothing.
    """

    def __init__(
        self, scorer: Scorer, tokenizer: Tokenizer | None = None, trained_on: native.TrainedOn | None = None
    ) -> None:
        self.tokenizer = tokenizer  # that it was trained with
        self.scorer = scorer
        self.chain = Chain(scorer.compiled)
        self.trained_on = trained_on

    def extractor(self, tokenizer: Tokenizer | str | None, min_probability: float) -> Extractor:
        """Check the settings for texts. A tokenizer of None is the model's own."""
        self.scorer.features.require_columns(1, "a text gives words alone")
        chosen = (self.tokenizer or USUAL_TOKENIZER) if tokenizer is None else as_tokenizer(tokenizer)
        return Extractor(chosen, self.chain, check_min_probability(min_probability))

    def to_bytes(self) -> bytes:
        return container.pack(native.to_contents(self.scorer, self.tokenizer, self.trained_on))
