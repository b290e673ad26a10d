"""The options of `fastcrf train` that make its templates."""

import os
import warnings
from typing import NamedTuple

from .._data.text_file import read_word_list
from .._features.templates import MacroTemplates, Templates
from .._features.vectors import Vectors

VECTORS_TITLE = "vectors"  # in templates


def _read_lexicon(given: str) -> tuple[str, list[str] | dict[str, str]]:
    """A tab on each line makes it a mapping."""
    name, equals, path = given.partition("=")
    if not equals:
        raise ValueError(f"--lexicon takes NAME=FILE, not {given!r}")
    lines = read_word_list(path)
    rows = [[cell.strip() for cell in line.split("\t")] for line in lines]
    if all(len(row) == 1 for row in rows):
        return name, lines
    mapping: dict[str, str] = {}
    for line, row in zip(lines, rows, strict=True):
        if len(row) != 2:
            raise ValueError(
                f"{path} has tabs, so each line must be an entry, a tab and its value, unlike {line[:80]!r}"
            )
        mapping.setdefault(*row)
    return name, mapping


class FeatureOptions(NamedTuple):
    templates: Templates | None  # from a file
    lexicons: dict[str, list[str] | dict[str, str]]
    vectors: dict[str, Vectors]

    @classmethod
    def read(cls, path: str | None, lexicon_files: tuple[str, ...], vectors: str | None) -> "FeatureOptions":
        lexicons = dict(map(_read_lexicon, lexicon_files))
        tables = {}
        if vectors:
            tables[VECTORS_TITLE] = (
                Vectors.load(vectors) if os.path.isfile(vectors) else Vectors.from_pretrained(vectors)
            )
        templates = Templates.from_file(path, lexicons=lexicons, vectors=tables) if path else None
        if vectors and templates and not templates._used_vectors:
            raise ValueError(f'--vectors is unused: {path} has no template such as vector(word[0], "{VECTORS_TITLE}")')
        for title in lexicons:
            if templates and not any(title in templates._titles(kind) for kind in ("member", "lookup", "phrase")):
                problem = f'{path} has no template such as member(word[0], "{title}")'
                warnings.warn(f"--lexicon {title} is unused: {problem}", stacklevel=2)
        return cls(templates, lexicons, tables)

    @property
    def has_macros(self) -> bool:
        return isinstance(self.templates, MacroTemplates)

    def for_columns(self, n_columns: int) -> Templates | None:
        """None is the plain defaults."""
        if self.templates or not (self.lexicons or self.vectors):
            return self.templates
        return Templates.default(n_columns, lexicons=self.lexicons, vectors=self.vectors)
