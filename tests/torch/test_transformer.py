"""TransformerCRF on a tiny encoder, under an unmodified Trainer."""

import json
from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
)

import fastcrf
from fastcrf.torch import TransformerCRF, align_labels
from fastcrf.torch._pieces import windows
from tests.support.encoders import save_tiny_encoder
from tests.support.paths import EXAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory' argument")
X, Y = fastcrf.read_conll(EXAMPLES / "trips-train.conll")
WORDS = [[token[0] for token in sentence] for sentence in X]
LABELS = sorted({label for row in Y for label in row})


def examples(tagger):
    encodings = [tagger.tokenizer(words, is_split_into_words=True) for words in WORDS]
    return [
        {**pieces, "labels": align_labels(pieces.word_ids(), [LABELS.index(label) for label in row])}
        for pieces, row in zip(encodings, Y, strict=True)
    ]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"), [word for words in WORDS for word in words])


@pytest.fixture(scope="module")
def trainer(encoder, tmp_path_factory):
    tagger = TransformerCRF.from_pretrained(encoder, LABELS)
    settings = {"eval_strategy": "steps", "eval_steps": 30, "save_steps": 30, "load_best_model_at_end": True}
    settings |= {"max_steps": 60, "learning_rate": 0.02, "report_to": [], "disable_tqdm": True, "use_cpu": True}
    data = examples(tagger)
    arguments = TrainingArguments(tmp_path_factory.mktemp("run"), **settings)
    trainer = Trainer(tagger, arguments, DataCollatorForTokenClassification(tagger.tokenizer), data, data[:16])
    trainer.train()
    return trainer


def test_it_learns_and_its_logits_give_the_layers_tags(trainer):
    logits, tags, _ = trainer.predict(trainer.train_dataset)
    found = [[LABELS[tag] for tag in row[gold != -100]] for row, gold in zip(logits.argmax(-1), tags, strict=True)]
    assert fastcrf.metrics.span_f1(Y, found) > 0.9
    entities = trainer.model.predict_entities(map(" ".join, WORDS), tokenizer="whitespace", batch_size=7)
    for words, row, listed in zip(WORDS, found, entities, strict=True):
        starts = [token for token, label in enumerate(row) if label.startswith("B-")]
        assert [(each.text.split()[0], each.label) for each in listed] == [(words[t], row[t][2:]) for t in starts]
        assert all(" ".join(words)[each.start : each.end] == each.text for each in listed)


def test_an_untrained_tagger_keeps_to_the_scheme(encoder):
    tagger = TransformerCRF.from_pretrained(encoder, LABELS)
    batch = DataCollatorForTokenClassification(tagger.tokenizer)(examples(tagger))
    output, mask = tagger(**batch), batch["labels"] != -100
    assert_close(output.loss, -tagger.crf(output.emissions, batch["labels"], mask, "token_mean"))
    best = tagger.crf.viterbi(output.emissions, mask)[mask]
    assert torch.equal(output.logits.argmax(2)[mask], best)
    assert not torch.equal(output.emissions.argmax(2)[mask], best)


def test_it_reloads_whole(trainer, tmp_path):
    trainer.save_model(tmp_path)
    texts = [" ".join(words) for words in WORDS[:5]]
    for folder in (tmp_path, trainer.state.best_model_checkpoint):
        loaded = TransformerCRF.from_pretrained(folder)
        assert loaded.labels == tuple(LABELS)
        assert_close(loaded.state_dict(), trainer.model.state_dict(), rtol=0, atol=0)
        assert loaded.predict_entities(texts) == trainer.model.predict_entities(texts)
    with pytest.raises(ValueError, match="in that order"):
        TransformerCRF.from_pretrained(tmp_path, LABELS[::-1])
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"fastcrf_format": 3}))
    with pytest.raises(ValueError, match="upgrade fastcrf"):
        TransformerCRF.from_pretrained(tmp_path)


def test_a_saved_tagger_keeps_its_scheme_and_an_encoder_needs_labels(encoder, tmp_path):
    TransformerCRF.from_pretrained(encoder, ["NOUN", "VERB"], None).save_pretrained(tmp_path / "new")
    assert TransformerCRF.from_pretrained(tmp_path / "new").labels == ("NOUN", "VERB")
    with pytest.warns(UserWarning, match="keeps the scheme that it was saved with, None"):
        assert TransformerCRF.from_pretrained(tmp_path / "new", scheme="BIO").scheme is None
    with pytest.raises(ValueError, match="pass labels"):
        TransformerCRF.from_pretrained(encoder)


@pytest.mark.parametrize("size", [1, 3, 4, 10])
def test_windows_score_each_piece_once_with_context(size):
    for n_pieces in range(40):
        listed = list(windows(n_pieces, size))
        assert [piece for each in listed for piece in range(each.first, each.last)] == list(range(n_pieces))
        for start, first, last, end in listed:
            assert end - start == min(size, n_pieces)
            assert 0 <= start <= max(first - size // 4, 0)
            assert n_pieces >= end >= min(last + size // 4, n_pieces)


def test_a_long_text_with_odd_words(encoder):
    """Without attention or positions, a word's scores depend on its first piece alone, so no window may matter."""
    tagger = TransformerCRF.from_pretrained(encoder, LABELS).train()
    with torch.no_grad():
        tagger.network.bert.embeddings.position_embeddings.weight.zero_()
        tagger.network.bert.encoder.layer[0].attention.output.dense.weight.zero_()
        tagger.network.classifier.weight.normal_()
    words = [word for sentence in WORDS for word in sentence]
    text = " ".join(words)
    firsts = [tagger.tokenizer(word)["input_ids"][:2] for word in words]
    (spans,) = tagger.crf.spans(tagger.eval()(torch.tensor(firsts)).emissions[None, :, 1])
    expected = [(" ".join(words[span.start : span.end]), span.label) for span in spans]
    tagger.train()
    for window in (None, 3, 9):
        (found,) = tagger.predict_entities([text], tokenizer="whitespace", window=window)
        assert [(each.text, each.label) for each in found] == expected
        assert [each.probability for each in found] == pytest.approx([span.probability for span in spans], abs=1e-3)
        assert all(one.end < other.start for one, other in pairwise(found))
    assert tagger.training
    empty, blank, only, padded = tagger.predict_entities(
        ["", " ", "\ufe0f", text.replace(" ", " \ufe0f ")], tokenizer="whitespace"
    )
    assert empty == blank == only == []
    assert [(each.text.replace(" \ufe0f", ""), each.label) for each in padded] == expected
    (likely,) = tagger.predict_entities([text], tokenizer="whitespace", min_probability=0.9)
    assert 0 < len(likely) == sum(span.probability >= 0.9 for span in spans) < len(spans)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [("a", {}, "one str"), ([None], {}, "text 0"), (["a", "\ud800"], {}, "text 1"), (["a"], {"window": 99}, "window")],
)
def test_bad_texts(encoder, texts, options, message):
    with pytest.raises(ValueError, match=message):
        TransformerCRF.from_pretrained(encoder, LABELS).predict_entities(texts, **options)


def test_added_pieces_and_placeholder_labels(encoder, tmp_path):
    AutoModelForTokenClassification.from_pretrained(encoder, num_labels=len(LABELS)).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    tagger = TransformerCRF.from_pretrained(tmp_path, LABELS)
    tagger.tokenizer.add_tokens(["Zyzzyva"])
    tagger.resize_token_embeddings(len(tagger.tokenizer), mean_resizing=False)
    tagger.save_pretrained(tmp_path / "larger")
    assert_close(TransformerCRF.from_pretrained(tmp_path / "larger").state_dict(), tagger.state_dict())


def test_padding_never_counts_and_a_step_without_labels_warns(encoder):
    tagger = TransformerCRF.from_pretrained(encoder, LABELS)
    batch = DataCollatorForTokenClassification(tagger.tokenizer)(examples(tagger))
    expected = tagger(**batch).loss
    batch["labels"][batch["attention_mask"] == 0] = 0
    output = tagger(**batch, output_hidden_states=True)
    assert (output.loss, len(output.hidden_states)) == (expected, 2)
    with pytest.warns(UserWarning, match="label_smoothing_factor"):
        tagger.train()(batch["input_ids"])


def test_a_run_resumes_from_its_checkpoint(trainer, encoder, tmp_path):
    tagger = TransformerCRF.from_pretrained(encoder, LABELS)
    arguments = TrainingArguments(tmp_path, max_steps=60, report_to=[], disable_tqdm=True, use_cpu=True)
    last = f"{trainer.args.output_dir}/checkpoint-60"
    Trainer(tagger, arguments, trainer.data_collator, trainer.train_dataset).train(resume_from_checkpoint=last)
    assert_close(tagger.state_dict(), TransformerCRF.from_pretrained(last).state_dict())


@pytest.mark.parametrize(
    ("scheme", "given", "meant"),
    [
        ("BIO", "I-X I-X O I-X", "B-X I-X O B-X"),
        ("BIO", "I-X B-X I-X O", "B-X B-X I-X O"),
        ("BIO", "O - I-X I-X", "O - B-X I-X"),
        ("BIOES", "O B-X I-X -", "O B-X E-X -"),
        ("BIOES", "- E-X O B-X", "- S-X O S-X"),
    ],
)
def test_gold_spans_that_break_the_scheme_are_mended(encoder, scheme, given, meant):
    names = ["O", "B-X", "I-X"] + (["E-X", "S-X"] if scheme == "BIOES" else [])
    tagger = TransformerCRF.from_pretrained(encoder, names, scheme)
    given, meant = (
        torch.tensor([[-100 if label == "-" else names.index(label) for label in row.split()]])
        for row in (given, meant)
    )
    output = tagger(torch.tensor([[5, 6, 7, 8]]), labels=given)
    assert_close(output.loss, -tagger.crf(output.emissions, meant, meant != -100, "token_mean"))
