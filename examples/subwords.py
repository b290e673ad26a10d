"""Fine-tunes a Hugging Face encoder with the CRF layer on top, saves it, and finds entities in raw text.

It needs the extra named `transformers`. Usage: python subwords.py [MODEL], a name on the hub or a folder."""

import sys
from pathlib import Path

from transformers import DataCollatorForTokenClassification, Trainer, TrainingArguments, set_seed

import fastcrf
from fastcrf.torch import TransformerCRF, align_labels

X, y = fastcrf.read_conll(Path(__file__).parent / "trips-train.conll")
labels = sorted({label for row in y for label in row})

set_seed(0)
tagger = TransformerCRF.from_pretrained(
    sys.argv[1] if sys.argv[1:] else "sentence-transformers/all-MiniLM-L6-v2", labels
)

examples = []
for sentence, row in zip(X, y, strict=True):
    pieces = tagger.tokenizer([token[0] for token in sentence], is_split_into_words=True, truncation=True)
    tags = [labels.index(label) for label in row]
    examples.append({**pieces, "labels": align_labels(pieces.word_ids(), tags, names=labels)})

arguments = TrainingArguments("tagger", num_train_epochs=8, learning_rate=3e-4, save_strategy="no")
Trainer(tagger, arguments, DataCollatorForTokenClassification(tagger.tokenizer), examples).train()
tagger.save_pretrained("tagger")

for entity in TransformerCRF.from_pretrained("tagger").predict_entities(
    ["Book me a train from Graz to Lisbon on Friday."]
)[0]:
    print(f"{entity.label:8} {entity.probability:.2f} {entity.text}")
