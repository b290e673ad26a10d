"""A Hugging Face encoder with the CRF layer on top."""

import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from .._core.extras import needs_extra
from .._core.settings import check_count
from .._data.texts import in_batches, iterate_texts
from .._data.tokenizer import Tokenizer, as_tokenizer
from .._labels.entities import Entity, text_error
from .._model.extraction import check_probability
from ._chains import NO_TAG
from ._constraints import LABELS_KEY, digest_of
from ._exporting import is_exporting
from ._folders import LAYER_PREFIX, NETWORK_PREFIX, SavedLayer, damaged, is_tagger, labels_of, read_folder, write_folder
from ._layer import CRF
from ._mending import mended
from ._outputs import UNKNOWN_STARTS, TaggerOutput, UndecodedOutput
from ._pieces import Window, align_labels, windows
from ._word_starts import marked_starts

with needs_extra("transformers", "transformers accelerate", "torch.TransformerCRF"):
    from transformers import PreTrainedModel

LONGEST_WINDOW = 512  # by default, in pieces


class EncodedText(NamedTuple):
    """An encoded text has been cut into words, and those into pieces."""

    offsets: list[tuple[int, int]]  # of the words that have pieces
    inputs: dict[str, list[int]]  # of the network: the ids of all pieces, and their types if the tokenizer gives any
    is_first: Tensor  # for each piece that is not special, whether it begins a word
    n_leading: int  # the number of special pieces before those

    def row(self, name: str, window: Window) -> Tensor:
        """Give one input for a window's pieces, with the special ones around them."""
        values = self.inputs[name]
        inside = values[self.n_leading + window.start : self.n_leading + window.end]
        return torch.tensor(values[: self.n_leading] + inside + values[self.n_leading + len(self.is_first) :])


class TransformerCRF(PreTrainedModel):
    """A transformer that scores each word's first piece, and a CRF layer over those scores.

    Make one with `from_pretrained`, and train it with `transformers.Trainer` or your own loop. It needs the extra named
    `transformers`.

    Parameters
    ----------
    network : transformers.PreTrainedModel
        A model for token classification, whose config's `id2label` gives the labels.
    tokenizer : transformers tokenizer
        The network's, in its fast form.
    scheme : {"auto", "BIO", "BIOES", "BILOU", "BMES"} or None, default="auto"
        As in `CRF.from_labels`. "auto" is None for a network that was loaded from a tagger's checkpoint, since its
        labels do not show whether its entities begin with B- or I-. For any other it is "BIO".

    Attributes
    ----------
    network, tokenizer
        As given.
    scheme : str or None
        The one that the layer keeps to.
    crf : CRF
        The layer.
    labels : tuple
        Each tag's label.
    """

    accepts_loss_kwargs = False  # so Trainer itself averages the loss over accumulated batches
    supports_gradient_checkpointing = True

    def __init__(self, network: Any, tokenizer: Any, scheme: str | None = "auto") -> None:
        config = network.config
        super().__init__(type(config).from_dict(config.to_dict()))
        if scheme == "auto":
            scheme = None if is_tagger(config) else "BIO"
        self.labels = labels_of(config)
        self.network = network
        self.tokenizer = tokenizer
        self.crf = CRF.from_labels(self.labels, scheme).to(network.device)
        if is_tagger(config):  # random scores would change its answers
            for parameter in self.crf.parameters():
                torch.nn.init.zeros_(parameter)
        self.scheme = scheme
        self.config.keys_to_ignore_at_inference = ["emissions"]  # so Trainer's predictions are one array
        self.train(network.training)

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        labels: Iterable[str] | None = None,
        scheme: str | None = "auto",
        **options: Any,
    ) -> Self:
        """Load a tagger that was saved, or put a new layer on a pretrained encoder.

        Parameters
        ----------
        name_or_folder : str or path
            A name on the Hugging Face hub, or a folder.
        labels : iterable of str, default=None
            A tag is a position in this list. An encoder that has no labels of its own needs them.
        scheme : {"auto", "BIO", "BIOES", "BILOU", "BMES"} or None, default="auto"
            As in `CRF.from_labels`. "auto" is None for an encoder that keeps a trained last layer, and "BIO" for any
            other. A saved tagger keeps its own.
        **options
            For the `from_pretrained` of transformers, such as `revision`, `local_files_only`, `dtype` or a setting of
            the config. The `dtype` is float32 by default.

        Returns
        -------
        tagger : TransformerCRF
            In evaluation mode.

        Raises
        ------
        ValueError
            If labels are needed and missing, or differ from those that the model was trained with. Also if a file is
            damaged, or some weights are missing.
        """
        source = os.fspath(name_or_folder)
        network, tokenizer, saved = read_folder(source, labels, options)
        if saved is not None and scheme not in ("auto", saved.scheme):
            warnings.warn(f"{source} keeps the scheme that it was saved with, {saved.scheme!r}", stacklevel=2)
        tagger = cls(network, tokenizer, scheme if saved is None else None)
        tagger.crf.to(network.dtype)
        if saved is not None:
            tagger._restore_layer(saved, source)
        return tagger.eval()

    def _restore_layer(self, saved: SavedLayer, source: str) -> None:
        """Load a saved layer. Its constraints come from its weights, so they are those that it was trained under."""
        try:
            self.crf.load_state_dict(saved.weights)
        except RuntimeError as error:
            raise damaged(source, "CRF layer", error) from error
        digest = saved.weights.get(LABELS_KEY)
        if saved.scheme is not None and (digest is None or not torch.equal(digest.bool(), digest_of(self.labels))):
            raise damaged(source, "CRF layer", "its constraints are missing, or not for the labels in config.json")
        self.scheme = saved.scheme

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        state_dict: dict[str, Tensor] | None = None,
        is_main_process: bool = True,
        **_: Any,
    ) -> None:
        """Save the weights, the labels, the constraints and the tokenizer, for `from_pretrained`.

        `AutoModelForTokenClassification` opens the folder too, as the network without the layer.

        Parameters
        ----------
        folder : str or path
            It is made if it is missing.
        state_dict : dict of tensors, default=None
            Weights to save in place of the tagger's own. `Trainer` passes this and the next.
        is_main_process : bool, default=True
            With False, nothing is written.
        """
        if is_main_process:
            weights = self.state_dict() if state_dict is None else state_dict
            write_folder(folder, self.network, self.tokenizer, self.scheme, weights)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        """Take a saved folder's weights too, as `Trainer` needs. They have the network's own names."""
        for name in self.network.state_dict():
            if prefix + name in state_dict and not name.startswith(LAYER_PREFIX):
                state_dict[prefix + NETWORK_PREFIX + name] = state_dict.pop(prefix + name)
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)

    def get_input_embeddings(self) -> Any:
        """Give the network's table of pieces, as the methods of transformers expect."""
        return self.network.get_input_embeddings()

    def resize_token_embeddings(self, *arguments: Any, **options: Any) -> Any:
        """Resize that table, after you have added pieces to the tokenizer.

        Parameters
        ----------
        *arguments, **options
            As transformers' own models take them.
        """
        return self.network.resize_token_embeddings(*arguments, **options)

    @torch.compiler.disable
    def _mended(self, tags: Tensor) -> Tensor:
        """Spell a batch's spans in the scheme. Tags that make no sense are left for the layer to refuse."""
        is_valid = (tags == NO_TAG) | ((tags >= 0) & (tags < len(self.labels)))
        if self.scheme is None or tags.dim() != 2 or tags.is_floating_point() or not is_valid.all():
            return tags
        rows = [mended(row, range(len(row)), self.labels, self.scheme) for row in tags.tolist()]
        return tags.new_tensor(rows).view_as(tags)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        *,
        word_starts: Tensor | None = None,
        **inputs: Any,
    ) -> TaggerOutput | UndecodedOutput:
        """Score a batch of pieces, and with labels compute the loss.

        Parameters
        ----------
        input_ids, attention_mask, token_type_ids : Tensor of shape (B, T)
            As the tokenizer gives them.
        labels : Tensor of shape (B, T), default=None
            As `align_labels` gives them. The chain has the pieces whose label is not -100, less any padding. A span
            that breaks the scheme, as in IOB1 or after truncation, is spelt in the scheme first.
        word_starts : Tensor of shape (B, T), default=None
            True for each word's first piece. It gives the chain where there are no labels. By default those are the
            pieces that the tokenizer marks with ▁ or Ġ, if it marks every word's first piece and no other.
        **inputs
            Further inputs of the network.

        Returns
        -------
        output : transformers.utils.ModelOutput
            Its `loss` is the mean over the chain's pieces, and `emissions` are the network's scores. So are `logits` in
            training mode. In evaluation mode the layer's best tags are raised to the top, so that the usual
            `logits.argmax(-1)` gives them. If nothing shows which pieces begin words, reading `logits` raises a
            `ValueError`.
        """
        if token_type_ids is not None:
            inputs["token_type_ids"] = token_type_ids
        inputs["return_dict"] = True
        output = self.network(input_ids=input_ids, attention_mask=attention_mask, **inputs)
        emissions = output.logits
        others = emissions, output.hidden_states, output.attentions
        if labels is None:
            if self.training:
                cause = "Trainer withholds them under label_smoothing_factor or compute_loss_func"
                warnings.warn(f"a training step without labels does not train the CRF layer. {cause}", stacklevel=2)
                return TaggerOutput(None, emissions, *others)
            return self._unlabelled(output, input_ids, attention_mask, word_starts)
        if attention_mask is not None and attention_mask.shape == labels.shape:
            labels = labels.masked_fill(attention_mask == 0, NO_TAG)
        mask = labels != NO_TAG
        tags = self._mended(labels)
        loss = -self.crf(emissions, tags, tags != NO_TAG, "token_mean")
        return TaggerOutput(loss, emissions if self.training else self._decoded(emissions, mask), *others)

    def _decoded(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Raise the scores of the layer's best tags to the top."""
        scores = emissions.float()
        is_best = self.crf.viterbi(emissions, mask)[..., None] == torch.arange(len(self.labels), device=mask.device)
        is_behind = is_best & ~(is_best.gather(2, scores.argmax(2, keepdim=True)))
        return torch.where(is_behind, scores.amax(2, keepdim=True) + 1, scores)

    def _unlabelled(
        self, output: Any, input_ids: Tensor, attention_mask: Tensor | None, word_starts: Tensor | None
    ) -> TaggerOutput | UndecodedOutput:
        """Decode the network's output for a batch without labels, if its words can be known."""
        emissions = output.logits
        others = {"emissions": emissions, "hidden_states": output.hidden_states, "attentions": output.attentions}
        if word_starts is None and input_ids is not None:
            word_starts = marked_starts(self.tokenizer, input_ids)
        if word_starts is None:
            if is_exporting():
                raise ValueError(UNKNOWN_STARTS)
            if self.scheme is None and not any(scores.any() for scores in self.crf.parameters()):
                return TaggerOutput(logits=emissions, **others)  # this layer changes no tag, whatever the words are
            return UndecodedOutput(others)
        mask = word_starts.bool()
        if attention_mask is not None and attention_mask.shape == mask.shape:
            mask = mask & (attention_mask != 0)
        return TaggerOutput(logits=self._decoded(emissions, mask), **others)

    def _encode(self, text: str, number: int, splitter: Tokenizer) -> EncodedText:
        offsets = splitter.offsets(text)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise text_error(f"it has a lone surrogate at character {error.start}", number) from None
        words = [text[start:end] for start, end in offsets]
        encoding = self.tokenizer(words or [""], is_split_into_words=True, verbose=False)
        inputs = {name: encoding[name] for name in ("input_ids", "token_type_ids") if name in encoding}
        word_ids = encoding.word_ids()
        inside = [piece for piece, word in enumerate(word_ids) if word is not None and words]
        start, end = (inside[0], inside[-1] + 1) if inside else (0, 0)
        owners = align_labels(word_ids[start:end], range(len(words)))
        kept = [offsets[word] for word in owners if word != NO_TAG]
        return EncodedText(kept, inputs, torch.tensor(owners) != NO_TAG, start)

    def _score_windows(self, batch: list[tuple[EncodedText, Window]]) -> list[Tensor]:
        """Compute, for each window, the emissions of the words that it is to score."""
        inputs = {}
        for name in batch[0][0].inputs:
            rows = [text.row(name, window) for text, window in batch]
            padding = self.tokenizer.pad_token_id if name == "input_ids" else 0
            inputs[name] = torch.nn.utils.rnn.pad_sequence(rows, True, padding or 0).to(self.device)
        lengths = torch.tensor([len(row) for row in rows])
        mask = torch.arange(inputs["input_ids"].shape[1]) < lengths[:, None]
        output = self.network(**inputs, attention_mask=mask.long().to(self.device), return_dict=True)
        emissions = output.logits.float().cpu()
        return [
            row[text.n_leading + first - start :][: last - first][text.is_first[first:last]]
            for row, (text, (start, first, last, _)) in zip(emissions, batch, strict=True)
        ]

    def _score_words(self, texts: list[EncodedText], size: int, batch_size: int) -> list[Tensor]:
        """Compute the emissions of each text's words. Windows of like lengths share a batch."""
        jobs = [(number, window) for number, text in enumerate(texts) for window in windows(len(text.is_first), size)]
        jobs.sort(key=lambda job: job[1].end - job[1].start)  # a text's windows are equally long, and stay in order
        parts = [[torch.empty(0, len(self.labels), dtype=torch.float32)] for _ in texts]
        for first in range(0, len(jobs), batch_size):
            batch = jobs[first : first + batch_size]
            scores = self._score_windows([(texts[number], window) for number, window in batch])
            for (number, _), emissions in zip(batch, scores, strict=True):
                parts[number].append(emissions)
        return [torch.cat(each) for each in parts]

    def _piece_limit(self) -> int:
        """Give the most pieces that the network can read. A limit below 1, such as XLNet's, means that it has none."""
        stated = getattr(self.config, "max_position_embeddings", None), self.tokenizer.model_max_length
        n_positions, n_pieces = (int(limit) if limit and 0 < limit < sys.maxsize else sys.maxsize for limit in stated)
        return n_pieces if n_pieces <= n_positions else n_positions - 2  # RoBERTa has two that it cannot use

    def _window_size(self, window: int | None) -> int:
        """Give a window's size in pieces, without the special ones."""
        limit = self._piece_limit()
        n_special = self.tokenizer.num_special_tokens_to_add()
        if limit <= n_special:
            raise ValueError(
                f"the network reads {limit} pieces, which leaves no room beside its {n_special} special ones. "
                "Check the tokenizer's model_max_length and the config's max_position_embeddings"
            )
        if window is None:
            return min(limit, LONGEST_WINDOW) - n_special
        return check_count("window", window, lowest=n_special + 1, highest=limit) - n_special

    @torch.no_grad()
    def predict_entities(
        self,
        texts: Iterable[str],
        *,
        tokenizer: Tokenizer | str = "words",
        min_probability: float = 0.0,
        window: int | None = None,
        batch_size: int = 16,
    ) -> list[list[Entity]]:
        """Find the entities in raw texts of any length.

        The network reads a long text in windows that overlap by half. One chain then runs over all of its words, so no
        window's edge cuts an entity.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        tokenizer : fastcrf.Tokenizer or str, default="words"
            How to cut a text into words, before the network's own tokenizer cuts those into pieces. It should cut as
            the training data was cut.
        min_probability : float, default=0.0
            Leaves out the entities that are less probable.
        window : int, default=None
            The most pieces that the network reads at once. By default its own limit, or 512 if that is lower.
        batch_size : int, default=16
            The number of windows that it reads together.

        Returns
        -------
        entities : list of lists of fastcrf.Entity
            For each text, in order.
        """
        splitter = as_tokenizer(tokenizer)
        lowest = check_probability("min_probability", min_probability)
        size = self._window_size(window)
        check_count("batch_size", batch_size)
        modes = {module: module.training for module in self.modules()}
        found = []
        try:
            self.eval()
            for first, some in in_batches(iterate_texts(texts)):
                encoded = [self._encode(text, number, splitter) for number, text in enumerate(some, first)]
                scores = self._score_words(encoded, size, batch_size)
                for text, words, emissions in zip(some, encoded, scores, strict=True):
                    found.append(self._entities(text, words.offsets, emissions, lowest))
        finally:
            for module, is_training in modes.items():
                module.training = is_training
        return found

    def _entities(self, text: str, offsets: list[tuple[int, int]], emissions: Tensor, lowest: float) -> list[Entity]:
        entities = []
        for first, last, label, probability in self.crf.spans(emissions[None].to(self.device))[0]:
            start = offsets[first][0]
            end = offsets[last - 1][1]
            if probability >= lowest:
                entities.append(Entity(start, end, label, text[start:end], probability))
        return entities
