"""Files of vectors, and pretrained models. Pieces are checked against the tokenizers library."""

import gzip
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from fastcrf import CRF, Templates, Vectors, _kernels
from fastcrf._data.texts import end_to_end
from fastcrf._data.words import vector_files
from tests.support.texts import random_texts
from tests.support.vectors import WORD_PIECES, word_piece_model, write_model

GLOVE = "the 1 -2.5 0\nZoë 1e-2 0 3\n12 4 5 6\n"
EXPECTED = Vectors(["the", "Zoë", "12"], [[1, -2.5, 0], [0.01, 0, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    "text",
    [
        GLOVE,
        "3 3\n" + GLOVE.replace("\n", " \n"),
        "\ufeff" + GLOVE.replace("\n", "\r\n\r\n"),
        GLOVE.replace(" ", "\t")[:-1],
        GLOVE + "the 7 7 7\n",
    ],
    ids=["GloVe", "word2vec and fastText", "Windows", "tabs", "a repeat"],
)
@pytest.mark.parametrize("lines_at_once", [2, 100])
def test_a_text_file(text, lines_at_once, write, monkeypatch):
    monkeypatch.setattr(vector_files, "LINES_AT_ONCE", lines_at_once)
    assert Vectors.load(write(text)) == Vectors.load(write(gzip.compress(text.encode()), "a.vec.gz")) == EXPECTED
    assert Vectors.load(write(text), limit=1) == Vectors(["the"], [[1, -2.5, 0]]) != EXPECTED


def test_words_with_spaces(write):
    assert Vectors.load(write("a 1 2\n. . . 3 4\n\xa0 5 6\n")) == Vectors(
        ["a", ". . .", "\xa0"], [[1, 2], [3, 4], [5, 6]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + "cut 1 2", "line 4: .* 3 numbers"),
        (GLOVE + "long 1 2 3 4", "line 4"),
        (GLOVE + "odd 1 nan 3", "line 4"),
        (GLOVE.replace(".", ","), "line 1"),
        ("9 3\n" + GLOVE, "has 3 vectors, but its first line counts 9"),
        ("", "no vectors"),
        ("a,1,2\n", "no vectors"),
        (b"2 1\na \0\0\x80\x3f", "has 1 vectors, but its first line counts 2"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText"),
        (GLOVE.encode("utf-16"), "UTF-8"),
        ("".join(f"é{k} 1 2\n" for k in range(50)).encode("latin-1"), "50 of its words are not UTF-8"),
    ],
    ids=range(11),
)
def test_a_bad_text_file(content, message, write):
    with pytest.raises(ValueError, match=message):
        Vectors.load(write(content))


@pytest.mark.parametrize("odd", [b" ", b"\t", b"", b"caf\xc3"])
@pytest.mark.parametrize("counts", [b"", b"4 3\n"])
@pytest.mark.parametrize("at", [0, 2])
def test_a_word_that_no_token_can_be_is_left_out(odd, counts, at, write):
    lines = GLOVE.encode().splitlines(keepends=True)
    lines.insert(at, odd + b" 0.5 0.5 0.5\n")
    assert Vectors.load(write(counts + b"".join(lines))) == EXPECTED


def test_a_word_with_a_space_may_come_first_and_end_in_a_number(write):
    found = Vectors.load(write("Route 66 0.5 1.5\na 1.0 2.0\nb 3.0 4.0\n"))
    assert found == Vectors(["Route 66", "a", "b"], [[0.5, 1.5], [1, 2], [3, 4]])


@pytest.mark.parametrize("end", [b"\n", b""], ids=["word2vec", "older gensim"])
def test_word2vecs_binary_format(end, write, monkeypatch):
    monkeypatch.setattr(vector_files, "BLOCK_BYTES", 10)
    words = [b"the", b"caf\xc3", "Zoë".encode(), b"12"]
    rows = np.array([[1, -2.5, 0], [9, 9, 9], [0.01, 0, 3], [4, 5, 6]], "<f4")
    data = b"4 3\n" + b"".join(word + b" " + row.tobytes() + end for word, row in zip(words, rows, strict=True))
    assert Vectors.load(write(data, "a.bin")) == Vectors.load(write(gzip.compress(data), "a.bin.gz")) == EXPECTED
    assert Vectors.load(write(data), limit=1) == Vectors(["the"], rows[:1])


def split(vectors, words):
    """Each word's pieces as bytes, after the table's own functions."""
    text, (group,) = (
        _kernels.current().text,
        Templates(['vector(word[0], "v")'], vectors={"v": vectors})._compiler.compile(1).vectors,
    )
    pieces = vectors._vocabulary.pieces
    bounds, ids, _ = text.piece_index(pieces).split(text.view_chain(group.views)(end_to_end(words)))
    spelled = pieces.strings.tolist()
    return [[spelled[k] for k in own] for own in np.split(ids, bounds[1:-1])]


def trained_tokenizer(kind):
    if kind == "WordPiece":
        tokenizer, trainer = (
            Tokenizer(models.WordPiece()),
            trainers.WordPieceTrainer(vocab_size=90, special_tokens=["[UNK]"]),
        )
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.WhitespaceSplit()
    elif kind == "byte-level":
        tokenizer = Tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(vocab_size=290, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    else:
        tokenizer, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer(vocab_size=60)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        )
    tokenizer.train_from_iterator(["the trains of Zürich are leaving then for the Straße in Москва"] * 9, trainer)
    return tokenizer


@pytest.mark.both_sides
@pytest.mark.parametrize("kind", ["WordPiece", "byte-level", "SentencePiece"])
def test_a_word_is_cut_into_the_tokenizers_pieces(kind, tmp_path):
    tokenizer = trained_tokenizer(kind)
    write_model(tmp_path, tokenizer.to_str(), tokenizer.get_vocab_size() + 3)
    vectors = Vectors.from_pretrained(tmp_path)
    words = ["the", "training", "Zürich", "Моска", "trüe", "theré" if kind == "WordPiece" else "there"]
    found = split(vectors, words)
    if kind == "WordPiece":  # whose own rule is ours
        theirs = [tokenizer.encode(word).tokens for word in words]
        assert found == [[f" {piece}".replace(" ##", "").encode() for piece in pieces] for pieces in theirs]
    else:
        words += random_texts(50, seed=0, has_surrogates=False) if kind == "byte-level" else []
        assert [b"".join(pieces).decode() for pieces in split(vectors, words)] == [" " + word for word in words]
    assert len(found[0]) < 4 and max(map(len, found)) > 1


@pytest.mark.both_sides
def test_a_words_vector_is_the_mean_of_its_pieces_principal_components(tmp_path):
    rows = PCA(3).fit_transform(word_piece_model(tmp_path)[1:])
    rows = dict(zip(WORD_PIECES[1:], 2 * rows / np.linalg.norm(rows, axis=1, keepdims=True), strict=True))
    vectors, text = Vectors.from_pretrained(tmp_path, dim=3), _kernels.current().text
    found = vectors._pool(text.piece_index(vectors._vocabulary.pieces).split(end_to_end(["abc", "abcbc!dd", "!", ""])))
    expected = np.array([rows["abc"], (rows["abc"] + rows["##bc"] + rows["##dd"]) / 3, np.zeros(3), np.zeros(3)])
    assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-4)


@pytest.mark.parametrize("form", ["int8", "mapping", "sentence-transformers", "in a subfolder"])
def test_static_models(form, tmp_path):
    """The arrays have the names that model2vec and sentence-transformers save them under."""
    random = np.random.default_rng(0)
    word_piece_model(tmp_path)
    shared = random.integers(-127, 128, (9, 6)).astype(np.int8)
    mapping, weights = random.integers(9, size=len(WORD_PIECES)), random.uniform(0.5, 2, len(WORD_PIECES))
    rows = shared[mapping] * (weights.astype(np.float32)[:, None] if form == "mapping" else np.float32(1))
    safetensors.numpy.save_file({"embeddings": rows}, tmp_path / "model.safetensors")
    expected = Vectors.from_pretrained(tmp_path)
    arrays = {
        "int8": {"embeddings": shared[mapping]},
        "mapping": {"embeddings": shared, "mapping": mapping, "weights": weights},
    }.get(form, {"embedding.weight": rows})
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    if form == "in a subfolder":
        files = list(tmp_path.iterdir())
        (tmp_path / "0_StaticEmbedding").mkdir()
        for path in files:
            path.rename(tmp_path / "0_StaticEmbedding" / path.name)
    assert Vectors.from_pretrained(tmp_path) == expected


@pytest.mark.both_sides
def test_a_word_is_put_in_the_tokenizers_normal_form(tmp_path):
    tokenizer = trained_tokenizer("SentencePiece")
    tokenizer.normalizer = normalizers.NFKC()
    write_model(tmp_path, tokenizer.to_str(), tokenizer.get_vocab_size())
    vectors = Vectors.from_pretrained(tmp_path)
    assert split(vectors, ["ｔｈｅ", "Zu\u0308rich"]) == split(vectors, ["the", "Zürich"])
    model = CRF(Templates(['vector(word[0], "v")'], vectors={"v": vectors})).fit([["the", "of"]], [["A", "B"]]).model_
    wide, plain, _ = pickle.loads(pickle.dumps(model)).predict_marginals([["ｔｈｅ"], ["the"], ["\ufdfa" * 50]])
    assert_allclose(wide, plain)


def test_bfloat16_in_shards(tmp_path):
    rows = torch.tensor(word_piece_model(tmp_path)).bfloat16()
    safetensors.torch.save_file({"wte.weight": rows.float()}, tmp_path / "model.safetensors")
    expected = Vectors.from_pretrained(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    safetensors.torch.save_file({"model.embed_tokens.weight": rows}, tmp_path / "second.safetensors")
    index = {"weight_map": {"lm_head.weight": "first.safetensors", "model.embed_tokens.weight": "second.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert Vectors.from_pretrained(tmp_path) == expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (
            lambda folder: (folder / "model.safetensors").write_text("version https://git-lfs"),
            "not a whole safetensors",
        ),
        (lambda folder: write_model(folder, {"model": {"vocab": {"a": 0}}}, 2), "not WordPiece"),
        (lambda folder: write_model(folder, (folder / "tokenizer.json").read_text("utf-8"), 3), "do not match"),
        (lambda folder: write_model(folder, (folder / "tokenizer.json").read_text("utf-8"), 20, "other"), "usual name"),
    ],
)
def test_a_bad_folder(damage, message, tmp_path):
    word_piece_model(tmp_path)
    damage(tmp_path)
    with pytest.raises(ValueError, match=message):
        Vectors.from_pretrained(tmp_path)


def test_a_real_model_knows_towns_from_days():
    import huggingface_hub

    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        huggingface_hub.hf_hub_download(name, "model.safetensors", etag_timeout=5)
    except Exception as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")
    features = Templates(['vector(word[0], "mini")'], vectors={"mini": Vectors.from_pretrained(name)})
    X = [[word] for word in ("Paris", "Berlin", "Madrid", "Vienna", "Monday", "Tuesday", "Friday", "Sunday")]
    model = CRF(features).fit(X, [["TOWN"]] * 4 + [["DAY"]] * 4).model_
    assert model.predict([["Zürich"], ["LISBON"], ["thursday"], ["Wednesdayz"]]) == [["TOWN"]] * 2 + [["DAY"]] * 2
