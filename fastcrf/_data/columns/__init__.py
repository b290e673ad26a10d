"""Tables with a token on each row: column files, CoNLL-U, and what spreadsheets save."""
