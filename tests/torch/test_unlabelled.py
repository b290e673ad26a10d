"""Without labels, TransformerCRF's logits give the layer's tags, or are refused."""

from itertools import product

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from torch.testing import assert_close
from transformers import (
    BertConfig,
    BertForTokenClassification,
    DataCollatorForTokenClassification,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
)

from fastcrf.torch import TransformerCRF, align_labels

pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory' argument")
LABELS = ["O", "B-X", "I-X"]
SENTENCES = [["Mary-Ann", "left", "the", "U.S.", "today", "."], ["Ġorġ", "(", "42", ")"], ["☃", "met", "O'Neil"]]
FAMILIES = {
    "bytes": lambda: (models.BPE(), pre_tokenizers.ByteLevel(add_prefix_space=True), trainers.BpeTrainer),
    "sentencepiece": lambda: (models.BPE(unk_token="[UNK]"), pre_tokenizers.Metaspace(), trainers.BpeTrainer),
    "wordpiece": lambda: (models.WordPiece(), pre_tokenizers.BertPreTokenizer(), trainers.WordPieceTrainer),
}


def make_tagger(family, scheme="BIO"):
    model, cutter, trainer = FAMILIES[family]()
    splitter = Tokenizer(model)
    splitter.pre_tokenizer = cutter
    settings = {"vocab_size": 50, "special_tokens": ["[PAD]", "[UNK]", "[CLS]", "[SEP]"], "show_progress": False}
    splitter.train_from_iterator([" ".join(words).replace("☃", "") for words in SENTENCES], trainer(**settings))
    splitter.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="[PAD]", unk_token="[UNK]")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    network = BertForTokenClassification(BertConfig(vocab_size=99, id2label=dict(enumerate(LABELS)), **sizes))
    tagger = TransformerCRF(network, tokenizer, scheme).eval()
    for scores in tagger.crf.parameters():
        torch.nn.init.normal_(scores)
    return tagger


def encode(tagger):
    """Give a batch, and where its words begin."""
    batch = tagger.tokenizer(SENTENCES, is_split_into_words=True, padding=True, return_tensors="pt")
    starts = torch.zeros_like(batch["input_ids"], dtype=torch.bool)
    for row, words in enumerate(SENTENCES):
        starts[row, [batch.word_to_tokens(row, word).start for word in range(len(words))]] = True
    return dict(batch), starts


@torch.no_grad()
def assert_best(tagger, logits):
    """Compare with the best of all paths in which I-X follows B-X or I-X."""
    batch, starts = encode(tagger)
    emissions, crf, expected = tagger.network(**batch).logits, tagger.crf, []
    for scores in (row[mask] for row, mask in zip(emissions, starts, strict=True)):
        paths = product(range(3), repeat=len(scores))
        paths = torch.tensor([path for path in paths if (0, 2) not in zip((0, *path), path, strict=False)])
        totals = scores[range(len(scores)), paths].sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
        totals += crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]
        expected += paths[totals.argmax()].tolist()
    assert torch.as_tensor(logits).argmax(2)[starts].tolist() == expected != emissions.argmax(2)[starts].tolist()


def predict(tagger, folder, has_placeholders=False):
    examples = []
    for words in SENTENCES:
        pieces = tagger.tokenizer(words, is_split_into_words=True)
        placeholders = {"labels": align_labels(pieces.word_ids(), [0] * len(words))} if has_placeholders else {}
        examples.append({**pieces, **placeholders})
    arguments = TrainingArguments(folder, report_to=[], disable_tqdm=True, use_cpu=True)
    return Trainer(tagger, arguments, DataCollatorForTokenClassification(tagger.tokenizer)).predict(examples)[0]


@pytest.mark.parametrize("family", ["bytes", "sentencepiece"])
def test_marked_pieces_are_decoded(family, tmp_path):
    tagger = make_tagger(family)
    assert_best(tagger, predict(tagger, tmp_path))
    tagger.save_pretrained(tmp_path / "saved")
    assert_best(tagger, TransformerCRF.from_pretrained(tmp_path / "saved")(**encode(tagger)[0]).logits)
    tagger.tokenizer.add_tokens(["today"])
    with pytest.raises(ValueError, match="which pieces begin words"):
        predict(tagger, tmp_path)


def test_unmarked_pieces_are_refused_and_both_remedies_work(tmp_path):
    tagger = make_tagger("wordpiece")
    batch, starts = encode(tagger)
    output = tagger(**batch)
    readings = [lambda: output.logits, lambda: output["logits"], lambda: output[0], lambda: output.get("logits")]
    for read in [*readings, output.to_tuple, lambda: predict(tagger, tmp_path)]:
        with pytest.raises(ValueError, match="which pieces begin words"):
            read()
    assert output.loss is None
    assert_close(output.emissions, tagger.network(**batch).logits)
    assert_best(tagger, predict(tagger, tmp_path, has_placeholders=True))
    assert_best(tagger, tagger(**batch, word_starts=starts | (batch["attention_mask"] == 0)).logits)


def test_a_layer_that_changes_nothing_needs_no_words():
    tagger = make_tagger("wordpiece", None)
    batch, _ = encode(tagger)
    with pytest.raises(ValueError, match="which pieces begin words"):
        tagger(**batch)["logits"]
    for scores in tagger.crf.parameters():
        torch.nn.init.zeros_(scores)
    assert_close(tagger(**batch).logits, tagger.network(**batch).logits)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:The .grad attribute")
@pytest.mark.parametrize("family", ["sentencepiece", "wordpiece"])
def test_an_export_decodes(family):
    tagger = make_tagger(family)
    batch, starts = encode(tagger)
    if family == "wordpiece":
        with pytest.raises(ValueError, match="pass word_starts"):
            torch.export.export(tagger, (), batch)
        batch["word_starts"] = starts
    assert_best(tagger, torch.export.export(tagger, (), batch).module()(**batch).logits)
