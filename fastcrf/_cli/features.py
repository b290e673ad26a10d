"""The options of `fastcrf train` that make its templates."""

import os
from typing import Any, NamedTuple

from .._data.words.lexicon_file import read_lexicon
from .._features.templates.templates import MacroTemplates, Templates
from .._features.vectors import Vectors

VECTORS_TITLE = "vectors"  # in templates


def _read_lexicons(given: tuple[str, ...]) -> dict[str, Any]:
    """Read each NAME=FILE. Several files of one name make one lexicon, in which an entry's first value wins."""
    lexicons: dict[str, Any] = {}
    for each in given:
        name, equals, path = each.partition("=")
        if not equals:
            raise ValueError(f"--lexicon takes NAME=FILE, not {each!r}")
        entries = read_lexicon(path)
        earlier: Any = lexicons.get(name) or type(entries)()
        if entries and type(earlier) is not type(entries):
            raise ValueError(f"of the files of --lexicon {name}, only some have values. Give {path} a name of its own")
        if entries or name not in lexicons:
            lexicons[name] = entries | earlier if isinstance(entries, dict) else earlier + entries
    return lexicons


class FeatureOptions(NamedTuple):
    templates: Templates | None  # from a file
    lexicons: dict[str, list[str] | dict[str, str]]
    vectors: dict[str, Vectors]

    @classmethod
    def read(cls, path: str | None, lexicon_files: tuple[str, ...], vectors: str | None) -> "FeatureOptions":
        lexicons = _read_lexicons(lexicon_files)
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
                raise ValueError(f"--lexicon {title} is unused: {problem}")
        return cls(templates, lexicons, tables)

    @property
    def has_macros(self) -> bool:
        return isinstance(self.templates, MacroTemplates)

    def for_columns(self, n_columns: int) -> Templates | None:
        """Choose the templates for tokens of so many columns, or return None for the plain defaults."""
        if self.templates or not (self.lexicons or self.vectors):
            return self.templates
        return Templates.default(n_columns, lexicons=self.lexicons, vectors=self.vectors)
