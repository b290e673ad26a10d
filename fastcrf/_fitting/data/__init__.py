"""From labelled examples to a corpus of ids, and the layout of the weights that it calls for."""
