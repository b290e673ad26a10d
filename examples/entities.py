"""Finds named spans, with the probability of each. Usage: python entities.py [TRAIN TEST], two files of BIO labels."""

import sys
from pathlib import Path

import fastcrf

here = Path(__file__).parent
train, test = sys.argv[1:] or (here / "trips-train.conll", here / "trips-test.conll")
X, y = fastcrf.read_conll(train)
X_test, y_test = fastcrf.read_conll(test)

model = fastcrf.CRF(scheme="BIO").fit(X, fastcrf.convert_labels(y, "BIO")).model_
print(f"span F1 {fastcrf.metrics.span_f1(y_test, model.predict(X_test)):.3f}")

for sentence, spans in zip(X_test[:12], model.predict_spans(X_test[:12]), strict=True):
    words = [token[0] for token in sentence]
    print("\n" + " ".join(words))
    for start, end, label, probability in spans:
        print(f"  {probability:.2f}  {label:5} {' '.join(words[start:end])}{'  (unsure)' * (probability < 0.6)}")
