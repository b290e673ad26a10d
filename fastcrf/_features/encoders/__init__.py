"""The encoders, each of which turns one kind of token into the ids of its attributes."""
