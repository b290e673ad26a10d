"""A small pretrained encoder on `wnut17`, with the layer and with a plain softmax. It needs the model hub."""

import time
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from transformers import DataCollatorForTokenClassification, Trainer, TrainingArguments, set_seed

import fastcrf
from fastcrf.torch import TransformerCRF, align_labels

from .bench import Bench
from .timing import check, record, timed

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = {"num_train_epochs": 3, "learning_rate": 3e-4, "per_device_train_batch_size": 16, "warmup_steps": 50}


def _examples(tagger: TransformerCRF, X: list[Any], y: list[list[str]]) -> list[dict[str, Any]]:
    examples = []
    for sentence, row in zip(X, y, strict=True):
        pieces = tagger.tokenizer([token[0] for token in sentence], is_split_into_words=True)
        examples.append({**pieces, "labels": align_labels(pieces.word_ids(), list(map(tagger.labels.index, row)))})
    return examples


def _predicted(trainer: Trainer, tagger: TransformerCRF, X: list[Any], y: list[list[str]]) -> list[list[str]]:
    """A word that has no piece gets O."""
    logits, tags, _ = trainer.predict(_examples(tagger, X, y))
    rows = []
    for sentence, best, gold in zip(X, logits.argmax(-1), tags, strict=True):
        word_ids = tagger.tokenizer([token[0] for token in sentence], is_split_into_words=True).word_ids()
        found = {word: tagger.labels[best[piece]] for piece, word in enumerate(word_ids) if gold[piece] != -100}
        rows.append([found.get(word, "O") for word in range(len(sentence))])
    return rows


def _is_invalid(row: list[str]) -> bool:
    return any(label[:2] == "I-" and before[2:] != label[2:] for before, label in pairwise(["O", *row]))


def _layers_share(trainer: Trainer, tagger: TransformerCRF) -> float:
    """Of the time of a forward and backward pass, over 20 batches."""
    whole = alone = 0.0
    tagger.train()
    for _, batch in zip(range(20), trainer.get_train_dataloader(), strict=False):
        began = time.perf_counter()
        output = tagger(**batch)
        output.loss.backward()
        between = time.perf_counter()
        emissions = output.emissions.detach().requires_grad_()
        tagger.crf(emissions, batch["labels"], batch["labels"] != -100, "token_mean").backward()
        whole += between - began
        alone += time.perf_counter() - between
    return alone / whole


class Tuned(NamedTuple):
    tagger: TransformerCRF
    trainer: Trainer
    seconds: float


def tuned_encoder(bench: Bench, has_layer: bool) -> Tuned:
    X, y = bench.read("noisy", "train")
    set_seed(0)
    tagger = TransformerCRF.from_pretrained(ENCODER, sorted({label for row in y for label in row}))
    arguments = TrainingArguments(
        bench.folder / "scratch-run",
        save_strategy="no",
        disable_tqdm=True,
        train_sampling_strategy="group_by_length",
        dataloader_pin_memory=torch.cuda.is_available(),
        **SETTINGS,
    )
    collator = DataCollatorForTokenClassification(tagger.tokenizer)
    trainer = Trainer(tagger if has_layer else tagger.network, arguments, collator, _examples(tagger, X, y))
    return Tuned(tagger, trainer, timed(trainer.train)[0])


def fine_tune(bench: Bench) -> None:
    X, y = bench.read("noisy", "test")
    for has_layer in (True, False):
        tagger, trainer, _ = tuned_encoder(bench, has_layer)
        trainer.args.train_sampling_strategy = "random"  # or `predict` would sort the test set too
        rows = _predicted(trainer, tagger, X, y)
        f1 = fastcrf.metrics.span_f1(y, rows)
        check(f1 > 0.15, "the encoder has learnt")
        share = f"{_layers_share(trainer, tagger):.1%}" if has_layer else ""
        invalid = f"{sum(map(_is_invalid, rows))} of {len(rows):,}"
        record(
            "[The CRF layer](transformers.md)" if has_layer else "A softmax for each word",
            f"{100 * f1:.1f}",
            invalid,
            share,
        )
