"""The estimators of sequences and texts, in the manner of scikit-learn."""
