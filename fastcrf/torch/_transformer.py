"""A Hugging Face encoder with the CRF layer on top."""

import copy
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from .._core.extras import needs_extra
from .._core.settings import check_count
from .._data.texts import in_pieces, iterate_texts
from .._data.tokenizer import Tokenizer, as_tokenizer
from .._labels.entities import Entity, text_error
from .._model.extraction import check_min_probability
from ._chains import NO_TAG
from ._checks import ordered_labels
from ._layer import CRF
from ._pieces import Window, align_labels, windows

with needs_extra("transformers", "transformers accelerate", "torch.TransformerCRF"):
    from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer, PreTrainedModel
    from transformers.utils import SAFE_WEIGHTS_NAME, ModelOutput, cached_file

FORMAT = 1  # of a saved folder, whose config has it as `fastcrf_format`
LONGEST_WINDOW = 512  # by default, in pieces


@dataclass
class TaggerOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None
    emissions: Tensor | None = None
    hidden_states: Any = None
    attentions: Any = None


class EncodedText(NamedTuple):
    """One text, cut into words and then into pieces."""

    offsets: list[tuple[int, int]]  # of the words that have pieces
    ids: list[int]  # of the pieces, without the special ones
    is_first: Tensor  # for each piece, whether it begins a word
    head: list[int]  # the special pieces before them
    tail: list[int]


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
    scheme : {"BIO", "BIOES", "BILOU", "BMES"} or None, default="BIO"
        As in `CRF.from_labels`.

    Attributes
    ----------
    network, tokenizer, scheme
        As given.
    crf : CRF
        The layer.
    labels : tuple
        Each tag's label.
    """

    accepts_loss_kwargs = False  # so Trainer itself averages the loss over accumulated batches
    supports_gradient_checkpointing = True

    def __init__(self, network: Any, tokenizer: Any, scheme: str | None = "BIO") -> None:
        config = network.config
        super().__init__(type(config).from_dict(config.to_dict()))
        self.labels = tuple(config.id2label[tag] for tag in range(config.num_labels))
        self.network = network
        self.tokenizer = tokenizer
        self.crf = CRF.from_labels(self.labels, scheme).to(network.device)
        self.scheme = scheme
        self.config.keys_to_ignore_at_inference = ["emissions"]  # so Trainer's predictions are one array
        self.train(network.training)

    @classmethod
    def from_pretrained(
        cls, name_or_folder: str | os.PathLike[str], labels: Iterable[str] | None = None, scheme: str | None = "BIO"
    ) -> Self:
        """Load a tagger that was saved, or put a new layer on a pretrained encoder.

        Parameters
        ----------
        name_or_folder : str or path
            A name on the Hugging Face hub, or a folder.
        labels : iterable of str, default=None
            A tag is a position in this list. An encoder that has no labels of its own needs them.
        scheme : {"BIO", "BIOES", "BILOU", "BMES"} or None, default="BIO"
            As in `CRF.from_labels`. A saved tagger keeps its own.

        Returns
        -------
        tagger : TransformerCRF
            In evaluation mode.

        Raises
        ------
        ValueError
            If labels are needed and missing, or differ from those that the model was trained with.
        """
        source = os.fspath(name_or_folder)
        config = AutoConfig.from_pretrained(source)
        is_saved = hasattr(config, "fastcrf_format")
        if is_saved and config.fastcrf_format != FORMAT:
            raise ValueError(f"{source} has the format {config.fastcrf_format!r}: upgrade fastcrf to load it")
        own = tuple(config.id2label[tag] for tag in range(config.num_labels))
        is_tagger = is_saved or any(name.endswith("ForTokenClassification") for name in config.architectures or ())
        if labels is None and not is_tagger:
            raise ValueError(f"{source} has no labels of its own: pass labels=[...]")
        listed = own if labels is None else ordered_labels(labels)
        has_names = is_tagger and own != tuple(f"LABEL_{tag}" for tag in range(len(own)))
        if listed != own and (is_saved or (has_names and len(listed) == len(own))):
            raise ValueError(f"{source} was trained with the labels {list(own)}, in that order: leave `labels` out")
        config.id2label = dict(enumerate(listed))
        config.label2id = {label: tag for tag, label in enumerate(listed)}
        if not is_saved:
            tokenizer = AutoTokenizer.from_pretrained(source, add_prefix_space=True)  # since words come one by one
            network = AutoModelForTokenClassification.from_pretrained(
                source, config=config, ignore_mismatched_sizes=listed != own, dtype=torch.float32
            )
            return cls(network, tokenizer, scheme).eval()
        tokenizer = AutoTokenizer.from_pretrained(source)
        tagger = cls(AutoModelForTokenClassification.from_config(config), tokenizer, config.crf_scheme)
        tagger.load_state_dict(load_file(str(cached_file(source, SAFE_WEIGHTS_NAME))))
        return tagger.eval()

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        state_dict: dict[str, Tensor] | None = None,
        is_main_process: bool = True,
        **_: Any,
    ) -> None:
        """Save the weights, the labels, the constraints and the tokenizer, for `from_pretrained`.

        Parameters
        ----------
        folder : str or path
            It is made if it is missing.
        state_dict : dict of tensors, default=None
            Weights to save in place of the tagger's own. `Trainer` passes this and the next.
        is_main_process : bool, default=True
            With False, nothing is written.
        """
        if not is_main_process:
            return
        Path(folder).mkdir(parents=True, exist_ok=True)
        weights = self.state_dict() if state_dict is None else state_dict
        copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in weights.items()}
        save_file(copies, Path(folder, SAFE_WEIGHTS_NAME), {"format": "pt"})  # it refuses tensors that share memory
        self.tokenizer.save_pretrained(folder)
        config = copy.deepcopy(self.network.config)
        config.update({"fastcrf_format": FORMAT, "crf_scheme": self.scheme})
        config.save_pretrained(folder)

    def get_input_embeddings(self) -> Any:
        """Give the network's table of pieces, as the methods of transformers expect."""
        return self.network.get_input_embeddings()

    def resize_token_embeddings(self, *arguments: Any, **options: Any) -> Any:
        """Resize that table, after you have added pieces to the tokenizer."""
        return self.network.resize_token_embeddings(*arguments, **options)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        **inputs: Any,
    ) -> TaggerOutput:
        """Score a batch of pieces, and with labels compute the loss.

        Parameters
        ----------
        input_ids, attention_mask, token_type_ids : Tensor of shape (B, T)
            As the tokenizer gives them.
        labels : Tensor of shape (B, T), default=None
            As `align_labels` gives them. The chain has the pieces whose label is not -100, less any padding.
        **inputs
            Further inputs of the network.

        Returns
        -------
        output : transformers.utils.ModelOutput
            Its `loss` is the mean over the chain's pieces, and `emissions` are the network's scores. So are `logits`,
            except in evaluation mode with labels. There the layer's best tags are raised to the top, so that the usual
            `logits.argmax(-1)` gives them.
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
        mask = labels != NO_TAG
        if attention_mask is not None and attention_mask.shape == mask.shape:
            mask = mask & attention_mask.bool()
        loss = -self.crf(emissions, labels, mask, "token_mean")
        if self.training:
            return TaggerOutput(loss, emissions, *others)
        scores = emissions.float()
        is_best = self.crf.viterbi(emissions, mask)[..., None] == torch.arange(len(self.labels), device=mask.device)
        is_behind = is_best & ~(is_best.gather(2, scores.argmax(2, keepdim=True)))
        return TaggerOutput(loss, torch.where(is_behind, scores.amax(2, keepdim=True) + 1, scores), *others)

    def _encode(self, text: str, number: int, splitter: Tokenizer) -> EncodedText:
        offsets = splitter.offsets(text)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise text_error(f"it has a lone surrogate at character {error.start}", number) from None
        words = [text[start:end] for start, end in offsets]
        encoding = self.tokenizer(words or [""], is_split_into_words=True, verbose=False)
        ids = encoding["input_ids"]
        word_ids = encoding.word_ids()
        inside = [piece for piece, word in enumerate(word_ids) if word is not None and words]
        start, end = (inside[0], inside[-1] + 1) if inside else (0, 0)
        owners = align_labels(word_ids[start:end], range(len(words)))
        kept = [offsets[word] for word in owners if word != NO_TAG]
        return EncodedText(kept, ids[start:end], torch.tensor(owners) != NO_TAG, ids[:start], ids[end:])

    def _score_windows(self, batch: list[tuple[EncodedText, Window]]) -> list[Tensor]:
        """For each window, the emissions of the words that it is to score."""
        rows = [torch.tensor(text.head + text.ids[window.start : window.end] + text.tail) for text, window in batch]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, self.tokenizer.pad_token_id or 0)
        mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        emissions = self(ids.to(self.device), mask.long().to(self.device)).emissions.float().cpu()
        return [
            row[len(text.head) + first - start :][: last - first][text.is_first[first:last]]
            for row, (text, (start, first, last, _)) in zip(emissions, batch, strict=True)
        ]

    def _score_words(self, texts: list[EncodedText], size: int, batch_size: int) -> list[Tensor]:
        """For each text, its words' emissions. Windows of like lengths share a batch."""
        jobs = [(number, window) for number, text in enumerate(texts) for window in windows(len(text.ids), size)]
        jobs.sort(key=lambda job: job[1].end - job[1].start)  # a text's windows are equally long, and stay in order
        parts = [[torch.empty(0, len(self.labels), dtype=torch.float32)] for _ in texts]
        for first in range(0, len(jobs), batch_size):
            batch = jobs[first : first + batch_size]
            scores = self._score_windows([(texts[number], window) for number, window in batch])
            for (number, _), emissions in zip(batch, scores, strict=True):
                parts[number].append(emissions)
        return [torch.cat(each) for each in parts]

    def _window_size(self, window: int | None) -> int:
        """In pieces, without the special ones. RoBERTa has two positions that it cannot use."""
        n_positions = getattr(self.config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        limit = self.tokenizer.model_max_length if self.tokenizer.model_max_length <= n_positions else n_positions - 2
        n_special = self.tokenizer.num_special_tokens_to_add()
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
        lowest = check_min_probability(min_probability)
        size = self._window_size(window)
        check_count("batch_size", batch_size)
        modes = {module: module.training for module in self.modules()}
        found = []
        try:
            self.eval()
            for first, some in in_pieces(iterate_texts(texts)):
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
