"""Files of what is known about words: lexicons and vectors."""
