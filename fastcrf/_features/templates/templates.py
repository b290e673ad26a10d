"""Templates as users hold them."""

import keyword
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

from ..._core.checks import as_strings
from ..._core.limits import MAX_COLUMNS, MAX_TEMPLATES
from ..._core.pickling import STORED, Versioned, pickled_in
from ..._core.settings import check_count
from ..._data.tokenizer import Tokenizer
from ..vectors import MAX_ELEMENTS, Vectors
from . import cell_functions, defaults
from .lexicons import cut_by, in_order, is_respelling, normalised, read_entries
from .program import AS_WRITTEN, Compiler, WordReading
from .syntax import ParsedTemplate, parse

MAX_FILE = 1 << 24

Lexicons = Mapping[str, Iterable[str]]


def _numbered(texts: Iterable[str]) -> list[tuple[str, str]]:
    return [(f"template {number}", text) for number, text in enumerate(texts)]


@pickled_in("fastcrf")
class Templates(Versioned):
    """Rules that turn raw tokens into attributes, such as "suffix(lower(word[0]), 3)" or "pos[-1] & pos[0]".

    A raw token is a string, or a tuple with a string for each column. A template is one of these:

    - `bias`, which is an attribute of every token;
    - a cell such as `word[-1]`: a column, at an offset from the token;
    - a function of a cell: `lower`, `length`, `shape`, `is_upper`, `is_title`, `is_digit`, `prefix(cell, n)`,
      `suffix(cell, n)`, `match(cell, "regex")`, `member(cell, "lexicon")` or `lookup(cell, "lexicon")`;
    - `phrase(cell, "lexicon")`, the token's place in an entry that may have several words;
    - `space(cell)`, the white space before the token in a text, and `sentence_case(cell)`, which is "lower" or "upper".
      A single space, and a sentence in mixed case, make no attribute;
    - several of those joined by `&`, which make one attribute together;
    - `edge(template)`, whose weights are for the previous label and the token's own, together;
    - `vector(cell, "name")`, whose numbers are each an attribute.

    `templates + [...]` adds more. Templates are saved inside a model, and are never run as Python.

    Parameters
    ----------
    templates : iterable of str
        From 1 to 1,000 templates, all different.
    names : iterable of str, default=None
        The columns' names. None is ["word"].
    lexicons : mapping from str to iterable of str, default=None
        Word lists by name. One may itself be a mapping, from each entry to its value.
    vectors : mapping from str to Vectors, default=None
        The tables that `vector` reads, by name.

    Raises
    ------
    ValueError
        For a template that cannot be read. The message says which, and why.

    Examples
    --------
    >>> from fastcrf import CRF, Templates
    >>> features = Templates(["bias", 'member(word[0], "towns")'], lexicons={"towns": ["Lyon", "Turin"]})
    >>> crf = CRF(features).fit([["to", "Lyon"], ["Lyon", "by", "train"]], [["O", "TOWN"], ["TOWN", "O", "O"]])
    >>> crf.predict([["from", "Turin"]]).tolist()
    [['O', 'TOWN']]
    """

    _reading = AS_WRITTEN  # but for the templates inside a model of texts

    def __init__(
        self,
        templates: Iterable[str],
        names: Iterable[str] | None = None,
        lexicons: Lexicons | None = None,
        vectors: Mapping[str, Vectors] | None = None,
    ) -> None:
        self._declare(names, lexicons, vectors)
        self._define(_numbered(as_strings("templates", templates)))

    @classmethod
    def default(
        cls, n_columns: int = 1, *, lexicons: Lexicons | None = None, vectors: Mapping[str, Vectors] | None = None
    ) -> "Templates":
        """Make the templates that raw tokens get by default, with more for each lexicon and each table of vectors.

        Parameters
        ----------
        n_columns : int, default=1
            Of a token. They are named word, column1, column2 and so on.
        lexicons, vectors
            As in `Templates`. Both apply to the words.

        Returns
        -------
        templates : Templates
            For the `features` of a `CRF` or a `TextCRF`.

        Examples
        --------
        >>> from fastcrf import Templates
        >>> features = Templates.default(lexicons={"towns": ["San Marino"]}) + ["length(word[0])"]
        >>> features.templates[-2:]
        ("phrase(lower(word[0]), 'towns')", 'length(word[0])')
        """
        n_columns = check_count("n_columns", n_columns, highest=MAX_COLUMNS)
        self = Templates.__new__(Templates)
        self._declare(defaults.default_names(n_columns), lexicons, vectors)
        self._define(_numbered(defaults.default_texts(n_columns, self._lexicons, self._vectors)))
        return self

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        lexicons: Lexicons | None = None,
        vectors: Mapping[str, Vectors] | None = None,
    ) -> "Templates":
        r"""Read a template file of fastcrf, CRF++ or Wapiti.

        fastcrf's has one template a line, after an optional line "names: word pos". A comment begins its line with #.

        Parameters
        ----------
        path : path
            A file in UTF-8.
        lexicons, vectors
            As in `Templates`.

        Returns
        -------
        templates : Templates
            For the `features` of a `CRF`.

        Raises
        ------
        ValueError
            If the file is not UTF-8, has no templates, or has a line that cannot be read.

        Examples
        --------
        >>> from pathlib import Path
        >>> from fastcrf import Templates
        >>> _ = Path("features.txt").write_text("names: word pos\nlower(word[0]) & pos[0]\n")
        >>> Templates.from_file("features.txt")
        Templates(['lower(word[0]) & pos[0]'], names=['word', 'pos'])
        """
        from ..._data.text_file import open_text, with_line_feeds
        from . import macro_syntax

        with open_text(path, None) as file:
            text = with_line_feeds(file.read(MAX_FILE))
        lines = [(f"{path}, line {number}", line.strip()) for number, line in enumerate(text.split("\n"), 1)]
        lines = [(where, line) for where, line in lines if line and not line.startswith("#")]
        has_names = bool(lines) and lines[0][1].startswith("names:")
        template_lines = lines[1:] if has_names else lines
        if not template_lines:
            raise ValueError(f"{path}: there are no templates")
        if any(macro_syntax.has_macros(line) for _, line in lines) and not has_names:
            if lexicons or vectors:
                problem = "the templates of CRF++ and Wapiti cannot read lexicons or vectors"
                raise ValueError(f"{path}: {problem}. Leave those out, or write the templates in fastcrf's syntax")
            return MacroTemplates._from_lines(lines)
        self = cls.__new__(cls)
        try:
            self._declare(lines[0][1].removeprefix("names:").split() if has_names else None, lexicons, vectors)
        except ValueError as error:
            raise ValueError(f"{lines[0][0]}: {error}") from None
        self._define(template_lines)
        return self

    @property
    def templates(self) -> tuple[str, ...]:
        """The text of each template, as a tuple."""
        return self._templates

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column of a token, as a tuple."""
        return self._names

    def _declare(
        self,
        names: Iterable[str] | None,
        lexicons: Lexicons | None = None,
        vectors: Mapping[str, Vectors] | None = None,
    ) -> None:
        self._names = ("word",) if names is None else as_strings("names", names)
        are_words = all(name.isidentifier() and not keyword.iskeyword(name) for name in self._names)
        if not are_words or not 0 < len(set(self._names)) == len(self._names) <= MAX_COLUMNS:
            raise ValueError(f"names must be from 1 to {MAX_COLUMNS} different words, such as word and pos")
        if not isinstance(lexicons := {} if lexicons is None else lexicons, Mapping):
            raise ValueError('lexicons must map names to words, as in {"towns": ["Lyon"]}')
        titles = as_strings("the lexicons' names", lexicons)
        self._lexicons = {title: read_entries(title, lexicons[title]) for title in titles}
        vectors = {} if vectors is None else vectors
        if not isinstance(vectors, Mapping) or not all(isinstance(table, Vectors) for table in vectors.values()):
            raise ValueError('vectors must map names to fastcrf.Vectors, as in {"glove": Vectors.load(path)}')
        self._vectors = {title: vectors[title] for title in as_strings("the vectors' names", vectors)}
        self._parsed: dict[ParsedTemplate, str] = {}

    def _parse(self, text: str) -> ParsedTemplate:
        parsed = parse(text, self._names)
        for function, arguments in (step for cell in parsed.cells for step in cell.steps):
            cell_functions.bind(function, list(arguments), self._lexicons)
            if function == "vector" and arguments[0] not in self._vectors:
                raise ValueError(f"there are no vectors named {arguments[0]!r}, only {list(self._vectors)}")
        if parsed in self._parsed:
            raise ValueError("it repeats an earlier template")
        return parsed

    def _define(self, lines: list[tuple[str, str]]) -> None:
        """Parse the templates. Each line is a place for errors to name, and a template."""
        if not 0 < len(lines) <= MAX_TEMPLATES:
            raise ValueError(f"there must be from 1 to {MAX_TEMPLATES} templates, not {len(lines)}")
        for where, text in lines:
            try:
                self._parsed[self._parse(text.strip())] = text.strip()
            except (ValueError, SyntaxError, OverflowError, RecursionError, MemoryError) as error:
                reason = error.msg if isinstance(error, SyntaxError) else str(error) or "it nests too deeply"
                raise ValueError(f"{where}, {text[:80]!r}: {reason}") from None
        self._templates = tuple(self._parsed.values())
        if sum(self._vectors[title]._vocabulary.dim for _, title in self._uses("vector")) > MAX_ELEMENTS:
            raise ValueError(f"the vectors of one token have more than {MAX_ELEMENTS:,} numbers in all")
        for title in sorted(self._titles("member") - self._titles("lookup") - self._titles("phrase")):
            if isinstance(self._lexicons[title], dict):
                reason = "member() only tests whether a cell is one of its keys, unlike lookup()"
                warnings.warn(f"the lexicon {title!r} is a mapping, but its values are unused: {reason}", stacklevel=3)
                self._lexicons[title] = frozenset(self._lexicons[title])

    def _uses(self, function: str) -> list[tuple[int, str]]:
        """List each call of a function that takes a name, as its column and that name."""
        cells = (cell for parsed in self._parsed for cell in parsed.cells)
        return [(cell.column, step.arguments[0]) for cell in cells for step in cell.steps if step.function == function]

    def _titles(self, function: str) -> set[str]:
        return {title for _, title in self._uses(function)}

    @cached_property
    def _spaced_entries(self) -> dict[int, tuple[str, str]]:
        """Map each column that `member` compares with entries that have spaces to the lexicon and one such entry."""
        tests = {(column, title) for column, title in self._uses("member") if title not in self._titles("phrase")}
        entries = {title: [entry for entry in self._lexicons[title] if " " in entry] for _, title in tests}
        return {column: (title, min(entries[title])) for column, title in sorted(tests) if entries[title]}

    @cached_property
    def _used_vectors(self) -> dict[str, Vectors]:
        return {title: self._vectors[title] for title in sorted(self._titles("vector"))}

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler(self._parsed, self._lexicons, self._vectors, self._reading)

    def _read_as(self, reading: WordReading) -> Self:
        """Set how new templates read words, before anything has used them."""
        if reading.marks_unknown and not (reading.normalises and defaults.begin_with_default(self._templates)):
            raise ValueError("only the default templates know unknown words")
        self._reading = reading
        return self

    def _for_tokenizer(self, tokenizer: Tokenizer) -> "Templates":
        """Cut the entries of phrases as the texts will be, so that St. Louis matches its three tokens."""
        cut = {title: cut_by(self._lexicons[title], tokenizer) for title in self._titles("phrase")}
        return Templates(self._templates, self._names, self._lexicons | cut, self._vectors) if cut else self

    def _for_texts(self, tokenizer: Tokenizer) -> "Templates":
        """Make the templates that a model of texts has in the place of these.

        They read words and lexicons in the normal form. The default templates get those for texts.
        """
        lexicons = {title: normalised(entries) for title, entries in self._for_tokenizer(tokenizer)._lexicons.items()}
        is_default = defaults.begin_with_default(self._templates) and self._names[0] == "word"
        more = [text for text in defaults.FOR_TEXTS if is_default and parse(text, self._names) not in self._parsed]
        templates = Templates([*self._templates, *more], self._names, lexicons, self._vectors)
        return templates._read_as(WordReading(normalises=True, marks_unknown=is_default))

    def _is_source_of(self, other: "Templates", tokenizer: Tokenizer) -> bool:
        """Tell whether a model of texts may have got its templates from these. Its tokenizer may have grown since."""
        n_own = len(self._templates)
        if other._templates[:n_own] != self._templates or not set(other._templates[n_own:]) <= set(defaults.FOR_TEXTS):
            return False
        ours, theirs = self._for_tokenizer(tokenizer)._lexicons, other._for_tokenizer(tokenizer)._lexicons
        if (self._names, self._used_vectors, ours.keys()) != (other._names, other._used_vectors, theirs.keys()):
            return False
        return all(is_respelling(theirs[title], entries) for title, entries in ours.items())

    def _with_vectors(self, vectors: Mapping[str, Vectors]) -> "Templates":
        return Templates(self._templates, self._names, self._lexicons, vectors)._read_as(self._reading)

    def _with_column(self, name: str, more: Iterable[str]) -> "Templates":
        """Add a column, and templates that may name it as {0}."""
        name = name + "_" * len(self._names[0]) if name in self._names else name
        texts = [*self._templates, *(text.format(name, word=self._names[0]) for text in more)]
        return Templates(texts, [*self._names, name], self._lexicons, self._vectors)._read_as(self._reading)

    def _without_tables(self) -> "Templates":
        """Make equal templates whose vectors have no numbers, as a model keeps them."""
        bare = {title: Vectors._bare(table._vocabulary) for title, table in self._used_vectors.items()}
        return self._with_vectors(bare)

    def _arguments(self) -> tuple[list[str], list[str], dict[str, Any]]:
        """List the constructor's arguments, but for the vectors."""
        return [*self._templates], [*self._names], {title: in_order(each) for title, each in self._lexicons.items()}

    def __add__(self, more: "Iterable[str] | Templates") -> "Templates":
        """Add texts, or those of other `Templates` that are new, with their lexicons and vectors."""
        if isinstance(self, MacroTemplates) or isinstance(more, MacroTemplates):
            raise ValueError("the templates of CRF++ and Wapiti cannot be added to")
        if not isinstance(more, Templates):
            return Templates(
                self._templates + as_strings("what is added", more), self._names, self._lexicons, self._vectors
            )
        names = max(self._names, more._names, key=len)
        if any(names[: len(each._names)] != each._names for each in (self, more)):
            raise ValueError(f"the templates name their columns differently: {self._names} and {more._names}")
        for ours, theirs in ((self._lexicons, more._lexicons), (self._vectors, more._vectors)):
            if clashes := [title for title in ours if title in theirs and ours[title] != theirs[title]]:
                raise ValueError(f"both templates have a {clashes[0]!r}, and the two differ")
        texts = (more._parsed | self._parsed).get
        ordered: Any = map(texts, self._parsed | more._parsed)
        return Templates(ordered, names, self._lexicons | more._lexicons, self._vectors | more._vectors)

    def _state(self) -> dict[str, Any]:
        templates, names, lexicons = self._arguments()
        state = {"templates": templates, "names": names, "lexicons": lexicons, "vectors": self._vectors}
        return state if self._reading == AS_WRITTEN else state | {"reading": tuple(self._reading)}

    def _restore(self, state: dict[str, Any]) -> None:
        reading = WordReading(*state.pop("reading", AS_WRITTEN))
        Templates.__init__(self, **state)
        self._read_as(reading)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and scikit-learn copies it for every fit

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Templates) and (self is other or self._identity() == other._identity())

    def _identity(self) -> tuple[Any, ...]:
        identity = (*self._arguments(), self._used_vectors) if self._used_vectors else self._arguments()
        return identity if self._reading == AS_WRITTEN else (*identity, tuple(self._reading))

    def __hash__(self) -> int:
        return hash((self._templates, self._names))

    def __repr__(self) -> str:
        return f"Templates({list(self._templates)!r}, names={list(self._names)!r})"


@pickled_in(STORED)
class MacroTemplates(Templates):
    """Macro templates are those of CRF++ or Wapiti. Each of `lines` is a place for errors to name, and a template."""

    def __init__(self, lines: list[tuple[str, str]], dialect: str) -> None:
        from . import macro_syntax

        if not 0 < len(lines) <= MAX_TEMPLATES or dialect not in ("crf++", "wapiti"):
            raise ValueError(f"there must be from 1 to {MAX_TEMPLATES} templates, of CRF++ or Wapiti")
        self._dialect = dialect
        self._templates = tuple(text for _, text in lines)
        self._parsed_macros = []
        for where, text in lines:
            try:
                self._parsed_macros.append(macro_syntax.parse_template(text, dialect))
            except ValueError as error:
                raise ValueError(f"{where}, {text[:80]!r}: {error}") from None
        n_columns = 1 + max((macro.column for parsed in self._parsed_macros for macro in parsed.macros), default=0)
        self._declare([f"column{number}" for number in range(n_columns)])

    @classmethod
    def _from_texts(cls, templates: list[str], dialect: str) -> "MacroTemplates":
        return cls(_numbered(templates), dialect)

    @classmethod
    def _from_lines(cls, lines: list[tuple[str, str]]) -> "MacroTemplates":
        """Read a file's lines, as CRF++'s if both tools accept them."""
        from . import macro_syntax

        if all(macro_syntax.suits_crfpp(text) for _, text in lines):
            return cls(lines, "crf++")
        return cls([(where, text.partition("#")[0].rstrip()) for where, text in lines], "wapiti")

    def _for_texts(self, tokenizer: Tokenizer) -> "Templates":
        return self

    def _is_source_of(self, other: Templates, tokenizer: Tokenizer) -> bool:
        return self == other

    def _arguments(self) -> Any:
        return list(self._templates), self._dialect

    def _state(self) -> dict[str, Any]:
        return {"templates": list(self._templates), "dialect": self._dialect}

    def _restore(self, state: dict[str, Any]) -> None:
        MacroTemplates.__init__(self, _numbered(state["templates"]), state["dialect"])

    def __repr__(self) -> str:
        return f"<fastcrf.Templates: {len(self._templates)} in {self._dialect} syntax>"
