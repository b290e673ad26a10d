"""What each release saved still loads, and gives the results that it gave there."""

import json

import pytest
import torch
from torch.distributed.checkpoint.state_dict import get_model_state_dict
from torch.testing import assert_close

import fastcrf
from fastcrf.torch import CRF, BiLSTMCRF, TransformerCRF
from tests.support.paths import RELEASES

pytestmark = pytest.mark.parametrize(
    "release", [each for each in RELEASES if (each / "torch-states.pt").exists()], ids=lambda path: path.name
)
LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
MODULES = {
    "plain": lambda: CRF(5, True),
    "labelled": lambda: CRF.from_labels(LABELS),
    "bilstm": lambda: BiLSTMCRF(9, 3, 2, 5, constraints=fastcrf.allowed_transitions(LABELS, "BIO")),
}


@pytest.mark.parametrize("name", MODULES)
def test_state_dicts_and_pickles(name, release):
    sample = torch.load(release / "torch-states.pt")
    built = MODULES[name]()
    built.load_state_dict(sample["state_dicts"][name])
    for module in (built, torch.load(release / "torch-pickles.pt", weights_only=False)[name]):
        found = (
            module.crf.marginals(module(sample["tokens"]))
            if name == "bilstm"
            else module.marginals(sample["emissions"])
        )
        assert_close(found, sample["marginals"][name])
        state = get_model_state_dict(torch.nn.Sequential(module))
        assert_close(state, {f"0.{key}": tensor for key, tensor in sample["state_dicts"][name].items()})


def test_a_saved_tagger(release, tmp_path):
    """Its labels have I-ORG without B-ORG, which a new tagger refuses."""
    sample = json.loads((release / "torch-tagger.json").read_text())
    tagger = TransformerCRF.from_pretrained(release / "torch-tagger")
    tagger.save_pretrained(tmp_path)
    for each in (tagger, TransformerCRF.from_pretrained(tmp_path)):
        (found,) = each.predict_entities([sample["text"]])
        assert each.scheme == "BIO"
        assert [[one.start, one.end, one.label] for one in found] == [one[:3] for one in sample["entities"]]
        assert [one.probability for one in found] == pytest.approx([one[3] for one in sample["entities"]], abs=1e-4)
