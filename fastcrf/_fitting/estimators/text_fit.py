"""The fit of a whole model of texts: how it reads them, and a chain for each layer of spans."""

import warnings
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from typing import Any

from tqdm import tqdm

from ..._core.errors import InputError, is_located, located
from ..._core.settings import check_flag
from ..._data.sequences import LabelledTokens
from ..._data.tokenizer import FORMAT_2_WORDS, Tokenizer, as_tokenizer
from ..._features.templates.templates import MacroTemplates, Templates
from ..._labels.schemes import check_scheme
from ..._model import Model, Pipeline, replace
from ..._model.scorer import Scorer
from ...training._loop import History
from ..checkpoint import began_before_format_3, remove_checkpoint
from ..texts.alignment import Alignment, AnnotatedTexts
from ..texts.sentences import LabelledSentences
from ..texts.text_rules import for_raw_text
from ..validation import in_validation_set
from .crf import CRF
from .estimator import callers_level
from .recipe import ChainFit
from .text_corpus import Layer, TextCorpus, local_layer

AUTO = "auto"
QUIET_SECONDS = 2
# What an inner layer reads beside the words. {0} is the label of the layer above.
INNER_TEMPLATES = (
    "{0}[0]",
    "{0}[0] & {0}[1]",
    "{0}[-1] & {0}[0] & {0}[1]",
    "{0}[0] & {0}[1] & shape({word}[0])",
    "{0}[0] & lower({word}[0])",
)

# It sets the penalties of the outer layer's `crf`, and gives what then finishes the model.
Search = Callable[[ChainFit], Callable[[Pipeline], Pipeline]]


def _is_same_kind(one: Tokenizer, other: Tokenizer) -> bool:
    return (one.kind, one.pattern) == (other.kind, other.pattern)


class TextFit:
    """A text fit runs once. `crf` has the settings, and `earlier` is the model that a warm start goes on from."""

    bar: tqdm

    def __init__(self, crf: CRF, plain: bool, earlier: Pipeline | None = None, search: Search | None = None) -> None:
        if not isinstance(crf.features, Templates | None):
            raise ValueError(f"features must be fastcrf.Templates(...) or None, not {crf.features!r}")
        check_flag("plain", plain)
        crf._training_settings()  # before any data is read
        self.crf = crf
        self.features = crf.features
        self.is_old = began_before_format_3(crf.checkpoint)  # it must then go on as it began
        self.plain = plain or self.is_old
        self.earlier = earlier
        self.search = search
        self.history: History = []
        self.has_converged = True

    def _templates(self, tokenizer: Tokenizer) -> Templates:
        given = self.features
        if self.earlier is None:
            given = given or Templates.default()
            return given._for_tokenizer(tokenizer) if self.is_old else given._for_texts(tokenizer)
        self.earlier.scorer.features.require_columns(1, "a text gives words alone")
        had = self.earlier.scorer.features.templates
        assert had is not None
        if given is not None and not given._is_source_of(had, tokenizer):
            raise ValueError("features has changed since the last fit, so training cannot go on from that model")
        if given is None and had._used_vectors:
            raise ValueError("a model keeps no vectors, so training can go on from it only with the same features=")
        return had._with_vectors(given._vectors) if given and had._used_vectors else had

    def _chain_crf(self, templates: Templates, earlier: Scorer | None, **settings: Any) -> CRF:
        crf = CRF(**self.crf.get_params() | {"features": templates, "verbose": False} | settings)
        crf._observe = lambda _: self.bar.update()
        if earlier:
            crf.model_ = Model(Pipeline(earlier))
        return crf

    def _fit_layers(
        self, templates: Templates, layers: Iterable[Layer], validation: LabelledTokens | None
    ) -> tuple[Any, Pipeline]:
        """Fit each layer's chain, and give the outer one's fit beside the scorers."""
        earlier = chain([self.earlier.scorer, *self.earlier.inner] if self.earlier else [], repeat(None))
        layers = iter(layers)
        verbose = self.crf.verbose
        shown = (
            {"disable": None, "delay": QUIET_SECONDS, "leave": False} if verbose is None else {"disable": not verbose}
        )
        # The data is checked before the bar is drawn, so that an error in it stands alone.
        outer: Any = next(layers)(self._chain_crf(templates, next(earlier)), validation, self.plain)
        with tqdm(desc="training", **shown) as bar:
            self.bar = bar
            finish = self.search(outer) if self.search else None
            bar.set_postfix_str("folds", refresh=False)
            adjustment = outer.adjustment(may_have_context=True)
            bar.set_postfix_str("all the data", refresh=False)
            scorers = [outer.finish(adjustment)]
            self.history, self.has_converged = outer.crf.history_, outer.crf.converged_
            settings = {"checkpoint": None, "patience": None, "c1": outer.crf.c1, "c2": outer.crf.c2}
            for layer in layers:
                bar.set_postfix_str(f"layer {len(scorers) + 1}", refresh=False)
                crf = self._chain_crf(templates._with_column("outer", INNER_TEMPLATES), next(earlier), **settings)
                crf._needs_matches = False  # it has only a few of the sentences
                inner = layer(crf, None, self.plain)
                scorers.append(inner.finish(inner.adjustment(may_have_context=False)))
                self.has_converged &= crf.converged_
        pipeline = Pipeline(scorers[0], inner=tuple(scorers[1:]))
        if self.crf.checkpoint is not None and not self.crf._keeps_checkpoint:
            remove_checkpoint(self.crf.checkpoint)
        return outer, finish(pipeline) if finish else pipeline

    def _tokenizer(self, setting: Tokenizer | str, corpus: TextCorpus) -> Tokenizer:
        chosen = Tokenizer() if setting == AUTO else as_tokenizer(setting)
        if self.earlier and self.earlier.tokenizer:
            if not _is_same_kind(chosen, self.earlier.tokenizer):
                raise ValueError("tokenizer has changed since the last fit, so training cannot go on from that model")
            chosen = self.earlier.tokenizer
        if self.is_old:
            return FORMAT_2_WORDS if _is_same_kind(chosen, FORMAT_2_WORDS) else chosen
        return corpus.learn_tokenizer(chosen) if setting == AUTO else chosen

    def of_texts(self, setting: Tokenizer | str, read: Callable[[], TextCorpus], validation: Any) -> Pipeline:
        """Fit the texts and spans that `read` gives. `setting` is the estimator's `tokenizer`."""
        scheme = check_scheme(self.crf.scheme)
        if setting != AUTO:
            as_tokenizer(setting)
        if validation is not None and (not isinstance(validation, tuple | list) or len(validation) != 2):
            raise ValueError("validation must be a pair (texts, spans)")
        corpus = read()
        tokenizer = self._tokenizer(setting, corpus)
        templates = self._templates(tokenizer)
        if corpus.align(tokenizer) > 1 and isinstance(templates, MacroTemplates):
            raise ValueError("spans overlap, which the templates of CRF++ and Wapiti cannot learn: use fastcrf's own")
        segmenting = None if self.is_old else corpus.learn_segmenting()
        if validation is not None:
            with in_validation_set():
                held_out = Alignment(AnnotatedTexts.read(*validation), tokenizer, may_share=setting == AUTO)
            validation = next(held_out.layer_sentences(segmenting, scheme)).as_batch()
        try:
            _, pipeline = self._fit_layers(templates, corpus.layers(segmenting, scheme), validation)
        except InputError as error:
            raise (
                error if error.sequence is None or is_located(error) else located(error, f"text {error.sequence}")
            ) from None
        if moves := corpus.describe_moves():
            warnings.warn(moves, stacklevel=callers_level())
        if pipeline.scorer.labels == ("O",):
            warnings.warn("no text has a span, so the model will never find an entity", stacklevel=callers_level())
        return replace(pipeline, tokenizer=tokenizer, segmenting=segmenting)

    def of_tokens(self, sentences: LabelledSentences, validation: LabelledTokens | None) -> Pipeline:
        """Fit the words and labels of a tokenised corpus. The model has those very labels."""
        outer, pipeline = self._fit_layers(
            self._templates(Tokenizer("whitespace")), [local_layer(sentences)], validation
        )
        return replace(for_raw_text(pipeline.scorer, outer.counted_words), threshold=pipeline.threshold)
