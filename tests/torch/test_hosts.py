"""The layer inside a user's own model, under the loaders of transformers, accelerate and torch.distributed."""

import accelerate
import pytest
import torch
import torch.distributed.checkpoint as dcp
import torchcrf
from safetensors.torch import load_file, save_file
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict
from torch.testing import assert_close
from transformers import BertConfig, BertModel, BertPreTrainedModel, Trainer, TrainingArguments

import fastcrf
from fastcrf.torch import CRF
from tests.support.encoders import save_tiny_encoder

pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory' argument", "ignore:torch.distributed is disabled")
LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
REORDERED = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
LAYERS = {
    "labelled": CRF.from_labels,
    "constrained": lambda labels: CRF(5, True, constraints=fastcrf.allowed_transitions(labels, "BIO")),
    "plain": lambda labels: CRF(5, True),
}
every_layer = pytest.mark.parametrize("kind", LAYERS)


class Tagger(BertPreTrainedModel):
    def __init__(self, config, kind="labelled", labels=LABELS):
        super().__init__(config)
        self.bert = BertModel(config, add_pooling_layer=False)
        self.classifier = torch.nn.Linear(config.hidden_size, 5)
        self.crf = LAYERS[kind](labels)
        self.post_init()

    def forward(self, input_ids, labels):
        return {"loss": -self.crf(self.classifier(self.bert(input_ids).last_hidden_state), labels)}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"), ["Ana", "Graz"])


@pytest.fixture
def config(encoder):
    return BertConfig.from_pretrained(encoder)


def assert_scores(layer, scores, kind="labelled"):
    """The layer decodes as pytorch-crf does with those scores, less what BIO forbids."""
    peer = torchcrf.CRF(5, batch_first=True)
    allowed = fastcrf.allowed_transitions(LABELS, "BIO")
    for name, is_allowed in zip(("transitions", "start_transitions", "end_transitions"), allowed, strict=True):
        assert torch.equal(getattr(layer, name), getattr(scores, name))
        is_forbidden = ~torch.tensor(is_allowed) & (kind != "plain")
        getattr(peer, name).data = getattr(scores, name).detach().masked_fill(is_forbidden, -1e4)
    emissions = torch.randn(20, 6, 5)
    assert layer.decode(emissions) == peer.decode(emissions, torch.ones(20, 6).bool())


def assert_fresh(parameter):
    assert parameter.abs().max() <= 0.1
    assert (parameter.abs() > 1e-6).all()


@every_layer
def test_from_a_base_model_and_after_saving(encoder, kind, tmp_path):
    torch.manual_seed(0)
    model = Tagger.from_pretrained(encoder, kind)
    for parameter in model.crf.parameters():
        assert_fresh(parameter)
    model.save_pretrained(tmp_path)
    loaded, report = Tagger.from_pretrained(tmp_path, kind, output_loading_info=True)
    assert not any(report.values())
    assert_scores(loaded.crf, model.crf, kind)
    assert_close(loaded.state_dict(), model.state_dict())


def test_only_missing_scores_are_drawn(config, tmp_path):
    model = Tagger(config)
    model.save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    kept = {name: tensor for name, tensor in weights.items() if "end_" not in name and "_fastcrf" not in name}
    save_file(kept, tmp_path / "model.safetensors")
    layer = Tagger.from_pretrained(tmp_path).crf
    assert_fresh(layer.end_transitions)
    model.crf.end_transitions = layer.end_transitions
    assert_scores(layer, model.crf)


def test_a_models_own_initial_scores_stay(encoder, config):
    class Own(Tagger):
        def _init_weights(self, module):
            super()._init_weights(module)
            if isinstance(module, CRF):
                module.transitions.data.fill_(3)

    assert (Own.from_pretrained(encoder).crf.transitions == 3).all()
    with torch.device("meta"):
        layer = CRF.from_labels(LABELS)
    source = CRF.from_labels(LABELS)
    layer.load_state_dict({name: tensor.clone() for name, tensor in source.state_dict().items()}, assign=True)
    model = Tagger(config)
    model.crf = layer
    model.post_init()
    assert_scores(layer, source)


def test_a_layer_leaves_the_meta_device_with_scores(config):
    with torch.device("meta"):
        model = Tagger(config)
    layer = model.to_empty(device="cpu").crf
    for parameter in layer.parameters():
        assert_fresh(parameter)
    assert_scores(layer, layer)


def test_a_trainer_trains_it_and_resumes(encoder, tmp_path):
    data = [{"input_ids": [5, 6, 7], "labels": [1, 2, 0]}] * 4
    arguments = TrainingArguments(tmp_path, max_steps=4, save_steps=2, learning_rate=0.1, report_to=[], use_cpu=True)
    first, second = Tagger.from_pretrained(encoder), Tagger.from_pretrained(encoder)
    before = first.crf.transitions[1, 2].item()
    Trainer(first, arguments, train_dataset=data).train()
    assert first.crf.transitions[1, 2] > before + 0.1
    Trainer(second, arguments, train_dataset=data).train(str(tmp_path / "checkpoint-2"))
    assert_scores(second.crf, first.crf)


def by_transformers(model, folder, *arguments):
    model.save_pretrained(folder, max_shard_size="10KB")
    return Tagger.from_pretrained(folder, *arguments)


def by_accelerate(model, folder, *arguments, device_map="auto"):
    model.save_pretrained(folder)
    with accelerate.init_empty_weights():
        empty = Tagger(model.config, *arguments)
    return accelerate.load_checkpoint_and_dispatch(empty, str(folder), device_map, offload_folder=folder / "offload")


def by_accelerate_with_offloading(model, folder, *arguments):
    return by_accelerate(model, folder, *arguments, device_map={"bert": "disk", "classifier": "cpu", "crf": "cpu"})


def by_accelerate_with_no_map(model, folder, *arguments):
    model.save_pretrained(folder)
    return accelerate.load_checkpoint_and_dispatch(Tagger(model.config, *arguments), str(folder))


def by_distributed_checkpoint(model, folder, *arguments):
    dcp.save(get_model_state_dict(model), checkpoint_id=folder)
    loaded = Tagger(model.config, *arguments)
    state = get_model_state_dict(loaded)
    dcp.load(state, checkpoint_id=folder)
    set_model_state_dict(loaded, state)
    return loaded


every_loader = pytest.mark.parametrize(
    "reload",
    [
        by_transformers,
        by_accelerate,
        by_accelerate_with_offloading,
        by_accelerate_with_no_map,
        by_distributed_checkpoint,
    ],
)


@every_layer
@every_loader
def test_a_loader_keeps_scores_and_constraints(config, kind, reload, tmp_path):
    model = Tagger(config, kind).eval()
    loaded = reload(model, tmp_path, kind).eval()
    assert_scores(loaded.crf, model.crf, kind)
    batch = torch.tensor([[5, 6, 7]]), torch.tensor([[1, 2, 0]])
    assert_close(loaded(*batch), model(*batch))


@every_loader
def test_a_loader_takes_a_checkpoint_without_constraints(config, reload, tmp_path):
    model = Tagger(config, "plain")
    if reload is by_distributed_checkpoint:  # it needs every key, unless it is told otherwise
        dcp.save(get_model_state_dict(model), checkpoint_id=tmp_path)
        loaded = Tagger(config)
        dcp.load(
            get_model_state_dict(loaded),
            checkpoint_id=tmp_path,
            planner=dcp.DefaultLoadPlanner(allow_partial_load=True),
        )
    else:
        loaded = reload(model, tmp_path)
    assert_scores(loaded.crf, model.crf)


@every_loader
def test_a_loader_refuses_other_labels(config, reload, tmp_path):
    with pytest.raises(RuntimeError, match="other labels"):
        reload(Tagger(config), tmp_path, "labelled", REORDERED)


def test_averaging_the_buffers_keeps_the_constraints():
    layer = CRF.from_labels(LABELS)
    average = torch.optim.swa_utils.AveragedModel(layer, use_buffers=True)
    for _ in range(2):
        average.update_parameters(layer)
    assert_close(average.module.state_dict(), layer.state_dict())
