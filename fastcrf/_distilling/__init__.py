"""Learning from a slower tagger, and asking it where a model is unsure."""
