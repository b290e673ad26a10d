"""Feature templates: their syntax, their functions and lexicons, and the programs that they compile to."""
