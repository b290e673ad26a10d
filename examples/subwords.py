"""Puts the CRF layer on a Hugging Face encoder. Only each word's first piece is in the chain.

It needs `pip install transformers`. Usage: python subwords.py [MODEL], a name on the hub or a folder."""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

import fastcrf
from fastcrf.torch import CRF

name = sys.argv[1] if sys.argv[1:] else "sentence-transformers/all-MiniLM-L6-v2"
(X, y), (X_test, y_test) = (
    fastcrf.read_conll(Path(__file__).parent / f"trips-{part}.conll") for part in ("train", "test")
)
labels = sorted({label for row in y for label in row})

torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
encoder = AutoModelForTokenClassification.from_pretrained(name, num_labels=len(labels))
crf = CRF(len(labels), batch_first=True, constraints=fastcrf.allowed_transitions(labels, "BIO"))


def score(sentences: list[list[tuple[str, ...]]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Each piece's emissions, and a mask with holes: it is off for special tokens, later pieces and padding."""
    words = [[token[0] for token in sentence] for sentence in sentences]
    pieces = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
    mask = torch.zeros_like(pieces["input_ids"], dtype=torch.bool)
    for row, sentence in enumerate(words):
        mask[row, [pieces.word_to_tokens(row, word).start for word in range(len(sentence))]] = True
    return encoder(**pieces).logits, mask


optimiser = torch.optim.AdamW([*encoder.parameters(), *crf.parameters()], lr=2e-4)
encoder.train()
for epoch in range(8):
    for batch in torch.randperm(len(X)).split(8):
        emissions, mask = score([X[k] for k in batch])
        tags = torch.full(mask.shape, -100)
        tags[mask] = torch.tensor([labels.index(label) for k in batch for label in y[k]])
        loss = -crf(emissions, tags, mask, reduction="token_mean")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"epoch {epoch + 1}: loss {loss.item():.3f}")

encoder.eval()
with torch.no_grad():
    predicted = [[labels[tag] for tag in path] for path in crf.decode(*score(X_test))]
print(f"span F1 {fastcrf.metrics.span_f1(y_test, predicted):.3f}")
