"""Trains a BiLSTM-CRF on the words of a CoNLL file, then saves, reloads and evaluates it."""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

import fastcrf
from fastcrf.torch import BiLSTMCRF

PADDING, UNKNOWN, BATCH = 0, 1, 32

here = Path(__file__).parent
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?", default=here / "trips-train.conll")
parser.add_argument("test", nargs="?", default=here / "trips-test.conll")
parser.add_argument("--epochs", type=int, help="10, or more on a tiny corpus")
parser.add_argument("--folder", type=Path, default=Path("bilstm-model"), help="where the model is saved")
parser.add_argument("--no-crf", action="store_true", help="label each token on its own, for comparison")
options = parser.parse_args()


def read(path: str) -> tuple[list[list[str]], list[list[str]]]:
    X, y = fastcrf.read_conll(path)
    return [[token if isinstance(token, str) else token[0] for token in sentence] for sentence in X], y


def network(words: list[str], labels: list[str]) -> BiLSTMCRF:
    return BiLSTMCRF(2 + len(words), 100, 128, len(labels), PADDING, dropout=0.3)


def encode(rows: list[list[str]], names: list[str], first: int) -> list[torch.Tensor]:
    ids = {name: number for number, name in enumerate(names, first)}
    return [torch.tensor([ids.get(name, UNKNOWN) for name in row]) for row in rows]


def train(sentences: list[list[str]], y: list[list[str]]) -> None:
    counts, labels = Counter(word for row in sentences for word in row), sorted({label for row in y for label in row})
    model, examples = network(list(counts), labels), [encode(sentences, list(counts), 2), encode(y, labels, 0)]
    torch.nn.init.normal_(model.embedding.weight, std=0.1)
    is_rare = torch.tensor([False, False, *(count == 1 for count in counts.values())])
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005, fused=True)
    for epoch in range(options.epochs or max(10, 4000 // len(y))):
        order = sorted(range(len(y)), key=lambda k: len(y[k]) + 4 * random.random())  # like lengths need little padding
        batches = [order[first : first + BATCH] for first in range(0, len(order), BATCH)]
        random.shuffle(batches)
        for batch in (progress := tqdm(batches, f"epoch {epoch + 1}")):
            tokens, tags = (pad_sequence([rows[k] for k in batch], batch_first=True) for rows in examples)
            tokens[is_rare[tokens] & (torch.rand(tokens.shape) < 0.5)] = UNKNOWN  # so that it learns unknown words
            if options.no_crf:
                mask = tokens != PADDING
                loss = torch.nn.functional.cross_entropy(model(tokens)[mask], tags[mask], reduction="sum")
            else:
                loss = model.neg_log_likelihood(tokens, tags)
            optimiser.zero_grad()
            (loss / len(batch)).backward()
            optimiser.step()
            progress.set_postfix(loss=loss.item() / len(batch), refresh=False)
    options.folder.mkdir(exist_ok=True)
    save_file(model.state_dict(), options.folder / "weights.safetensors")
    (options.folder / "names.json").write_text(json.dumps([list(counts), labels]))


def predict(sentences: list[list[str]]) -> list[list[str]]:
    words, labels = json.loads((options.folder / "names.json").read_text())
    model = network(words, labels).eval()
    model.load_state_dict(load_file(options.folder / "weights.safetensors"))
    decode = (lambda tokens: model(tokens).argmax(1)) if options.no_crf else model.viterbi_decode
    return [[labels[tag] for tag in decode(tokens)] for tokens in encode(sentences, words, 2)]


random.seed(0)
torch.manual_seed(0)
test_sentences, gold = read(options.test)
train(*read(options.train))
print(f"span F1 {fastcrf.metrics.span_f1(gold, predict(test_sentences)):.4f}")
