"""Learning from one batch at a time, as `partial_fit` does."""
