"""TransformerCRF opens other people's models, and transformers opens its folders."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer, PreTrainedTokenizerFast, pipeline

from fastcrf.torch import TransformerCRF
from tests.support.encoders import save_tiny_encoder

TEXT = "Ana Li flew from Graz to New York with Bo and Cy Wu in May"
LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
SIZES = {
    "bert": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2},
    "xlnet": {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2},
    "bloom": {"hidden_size": 16, "n_layer": 1, "n_head": 2},
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"), TEXT.split())


def save_tagger(encoder, folder, family="bert", labels=LABELS, **tokenizer_options):
    """Its weights are random, so its entities begin with I- as often as with B-."""
    tokenizer = AutoTokenizer.from_pretrained(encoder, **tokenizer_options)
    settings = {"vocab_size": len(tokenizer), "id2label": dict(enumerate(labels)), "initializer_range": 0.3}
    torch.manual_seed(1)
    network = AutoModelForTokenClassification.from_config(AutoConfig.for_model(family, **settings, **SIZES[family]))
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(params=["plain", "saved"])
def folder(request, encoder, tmp_path):
    """A tagger of transformers, or one that TransformerCRF saved."""
    plain = save_tagger(encoder, tmp_path / "plain")
    if request.param == "saved":
        TransformerCRF.from_pretrained(plain, scheme="BIO").save_pretrained(tmp_path / "saved")
    return tmp_path / request.param


def assert_as_pipeline(tagger, folder):
    expected = pipeline("token-classification", str(folder), aggregation_strategy="simple", device="cpu")(TEXT)
    assert len(expected) > 1
    (found,) = tagger.predict_entities([TEXT])
    assert [one[:3] for one in found] == [(one["start"], one["end"], one["entity_group"]) for one in expected]


@pytest.mark.parametrize("labels", [LABELS, ["O", "I-PER", "I-LOC", "B-LOC"], ["O", "I-PER", "I-LOC"]])
def test_a_trained_tagger_finds_what_its_pipeline_does(encoder, labels, tmp_path):
    folder = save_tagger(encoder, tmp_path / "plain", labels=labels)
    network = AutoModelForTokenClassification.from_pretrained(folder)
    TransformerCRF.from_pretrained(folder, labels).save_pretrained(tmp_path / "saved")
    assert_as_pipeline(TransformerCRF.from_pretrained(folder), folder)
    assert_as_pipeline(TransformerCRF.from_pretrained(tmp_path / "saved"), folder)
    assert_as_pipeline(TransformerCRF(network, AutoTokenizer.from_pretrained(folder)), folder)


def test_a_new_last_layer_or_a_named_scheme_has_constraints(encoder, tmp_path):
    save_tagger(encoder, tmp_path)
    for arguments in [(tmp_path, None, "BIO"), (tmp_path, LABELS[:3]), (encoder, LABELS)]:
        tagger = TransformerCRF.from_pretrained(*arguments)
        assert tagger.crf.decode(torch.tensor([[[0.0, 1, 9, 0, 0][: len(tagger.labels)]]])) == [[1]]
    with pytest.raises(ValueError, match=r"can have \['I-PER'\]"):
        TransformerCRF.from_pretrained(encoder, ["O", "I-PER"])


@pytest.mark.parametrize("family", ["xlnet", "bloom"])
def test_a_network_with_no_limit_on_positions(encoder, family, tmp_path):
    tagger = TransformerCRF.from_pretrained(save_tagger(encoder, tmp_path / "plain", family))
    assert_as_pipeline(tagger, tmp_path / "plain")
    tagger.save_pretrained(tmp_path / "saved")
    assert_as_pipeline(TransformerCRF.from_pretrained(tmp_path / "saved"), tmp_path / "plain")
    long = " ".join([TEXT] * 40)
    assert tagger.predict_entities([long])[0][-1].end > len(long) - len(TEXT)


def test_a_limit_that_leaves_no_room_is_refused(encoder, tmp_path):
    tagger = TransformerCRF.from_pretrained(save_tagger(encoder, tmp_path, model_max_length=2))
    with pytest.raises(ValueError, match="model_max_length"):
        tagger.predict_entities([TEXT])


def test_the_tokenizers_types_reach_the_network(encoder, tmp_path):
    """XLNet's tokenizer gives its last special piece a type of its own."""
    save_tagger(encoder, tmp_path)
    pieces = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    pieces.post_processor = TemplateProcessing("$A:1 [SEP]:1 [CLS]:0", special_tokens=[("[SEP]", 3), ("[CLS]", 2)])
    names = ["input_ids", "token_type_ids", "attention_mask"]
    PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="[PAD]", model_input_names=names).save_pretrained(
        tmp_path
    )
    assert_as_pipeline(TransformerCRF.from_pretrained(tmp_path), tmp_path)


def test_options_reach_transformers(folder, tmp_path):
    """The model is in a cache of the hub's layout, and has no main branch."""
    repository = tmp_path / "cache" / "models--someone--tagger"
    shutil.copytree(folder, repository / "snapshots" / ("a" * 40) / "inner")
    (repository / "refs").mkdir()
    (repository / "refs" / "v1").write_text("a" * 40)
    where = {"cache_dir": tmp_path / "cache", "revision": "v1", "subfolder": "inner", "local_files_only": True}
    settings = {"dtype": torch.bfloat16, "hidden_dropout_prob": 0.3, "attn_implementation": "eager"}
    tagger = TransformerCRF.from_pretrained("someone/tagger", **where, **settings)
    assert_close(tagger.state_dict(), TransformerCRF.from_pretrained(folder).bfloat16().state_dict())
    assert (tagger.network.dropout.p, tagger.network.config._attn_implementation) == (0.3, "eager")
    assert tagger.predict_entities([TEXT])[0]
    with pytest.raises(TypeError, match="revison"):
        TransformerCRF.from_pretrained(folder, revison="v1")
    with pytest.raises(ValueError, match="pass labels"):
        TransformerCRF.from_pretrained(folder, num_labels=3)


@pytest.mark.parametrize("share", [0, 0.02, 0.9])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_file_that_is_cut_short(folder, name, share):
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(ValueError, match=f"cannot load the .* of .*{folder.name}"):
        TransformerCRF.from_pretrained(folder)


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.99])
def test_pickled_weights_that_are_cut_short(encoder, share, tmp_path):
    path = save_tagger(encoder, tmp_path) / "pytorch_model.bin"
    torch.save(load_file(tmp_path / "model.safetensors"), path)
    (tmp_path / "model.safetensors").unlink()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cannot load the weights"):
        TransformerCRF.from_pretrained(tmp_path)


@pytest.mark.parametrize("name", ["classifier.weight", "bert.embeddings.word_embeddings.weight"])
@pytest.mark.parametrize("is_missing", [True, False])
def test_weights_that_are_missing_or_misshapen(folder, name, is_missing):
    weights = load_file(folder / "model.safetensors")
    shorter = {name: weights.pop(name)[:-1]}
    save_file(weights if is_missing else weights | shorter, folder / "model.safetensors")
    with pytest.raises(ValueError, match=f"{name} is missing"):
        TransformerCRF.from_pretrained(folder)


def test_a_folder_without_its_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ValueError, match="no vocabulary"):
        TransformerCRF.from_pretrained(folder)


def test_saved_labels_that_are_not_the_layers(encoder, tmp_path):
    TransformerCRF.from_pretrained(encoder, LABELS).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"id2label": dict(enumerate(LABELS[::-1]))}))
    with pytest.raises(ValueError, match="not for the labels"):
        TransformerCRF.from_pretrained(tmp_path)


def test_the_auto_class_opens_a_saved_tagger(encoder, tmp_path):
    tagger = TransformerCRF.from_pretrained(encoder, LABELS)
    tagger.save_pretrained(tmp_path)
    network = AutoModelForTokenClassification.from_pretrained(tmp_path)
    assert_close(network.state_dict(), tagger.network.state_dict(), rtol=0, atol=0)
    assert list(network.config.id2label.values()) == LABELS

    network.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="delete fastcrf_format"):
        TransformerCRF.from_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["fastcrf_format"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_close(TransformerCRF.from_pretrained(tmp_path).network.state_dict(), network.state_dict())
