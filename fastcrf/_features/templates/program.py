"""From parsed templates to what the kernels run.

A phrase depends on a token's neighbours, so it is worked out first, as a further column that patterns then read.
A fact, such as the space before a token, is a column too, which the kernels work out.
Vectors have no keys, and so are no patterns.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from ... import _kernels
from ..._kernels.contract.sentences import FACTS
from ..._kernels.contract.text import Lexicon, Pattern, Program, View, on_utf8
from ..vectors import Vectors
from . import cell_functions
from .gazetteer import Gazetteer
from .lexicons import LexiconEntries, as_table
from .syntax import Cell, ParsedTemplate, Step

Path = tuple[int, tuple[Step, ...]]  # a column, and some functions of its cell

NORMAL = Step("normal", ())
NORMAL_WORD: Path = 0, (NORMAL,)
FOLDED_WORD: Path = 0, (NORMAL, Step("lower", ()))


class WordReading(NamedTuple):
    """A reading says what is done to a word before any template sees it."""

    normalises: bool = False
    marks_unknown: bool = False  # whether a word that has no attribute is "<unknown>" to the templates of whole words


AS_WRITTEN = WordReading()


class PhraseColumn(NamedTuple):
    column: int
    views: tuple[View, ...]  # that are applied in turn, before the words are matched
    gazetteer: Gazetteer


class VectorGroup(NamedTuple):
    """A group has the templates that read one vector, at several offsets."""

    title: str
    column: int
    views: tuple[View, ...]
    offsets: tuple[int, ...]
    texts: tuple[str, ...]


class LexiconTest(NamedTuple):
    """A lexicon test is one use of `member` or `lookup`."""

    title: str
    column: int
    views: tuple[View, ...]  # that are applied in turn, before the cell is looked for


class CompiledTemplates(NamedTuple):
    program: Program
    pattern_texts: tuple[str, ...]
    phrases: tuple[PhraseColumn, ...]
    vectors: tuple[VectorGroup, ...]
    lexicon_tests: tuple[LexiconTest, ...]


def _fact_of(cell: Cell) -> str | None:
    return cell.steps[0].function if cell.steps and cell.steps[0].function in FACTS else None


def _phrase_of(cell: Cell) -> Path | None:
    """Give a cell's functions up to its phrase, if it has one."""
    depths = (depth for depth, step in enumerate(cell.steps, 1) if step.function == "phrase")
    return next(((cell.column, cell.steps[:depth]) for depth in depths), None)


def _normalising(parsed: ParsedTemplate) -> ParsedTemplate:
    """Put the normal form before all other functions of the word."""
    cells = (
        cell if cell.column or _fact_of(cell) else cell._replace(steps=(NORMAL, *cell.steps)) for cell in parsed.cells
    )
    return parsed._replace(cells=tuple(cells))


class Compiler:
    """A compiler makes programs of some templates, and keeps the tables that it has made of their lexicons."""

    def __init__(
        self,
        parsed: dict[ParsedTemplate, str],
        lexicons: Mapping[str, LexiconEntries],
        vectors: Mapping[str, Vectors],
        reading: WordReading,
    ) -> None:
        self.parsed = {_normalising(each): text for each, text in parsed.items()} if reading.normalises else parsed
        self.reading = reading
        self.lexicons = lexicons
        self.vectors = vectors
        self.tables: dict[Step, Lexicon] = {}
        self.gazetteers: dict[tuple[str, str], Gazetteer] = {}

    def _view(self, column: int, parent: int, step: Step) -> View:
        function, arguments = step
        if function in cell_functions.OF_TOKENIZERS:
            return View(column, parent, function, 0, partial(on_utf8, cell_functions.OF_TOKENIZERS[function]))
        call = cell_functions.bind(function, list(arguments), self.lexicons)
        if function in cell_functions.OTHERWISE and step not in self.tables:
            self.tables[step] = as_table(self.lexicons[arguments[0]], call, cell_functions.OTHERWISE[function])
        size = int(arguments[0]) if function in ("prefix", "suffix") else 0
        return View(column, parent, function, size, partial(on_utf8, call), self.tables.get(step))

    def _chain(self, column: int, steps: tuple[Step, ...]) -> tuple[View, ...]:
        return tuple(self._view(column, parent, step) for parent, step in enumerate(steps))

    def _phrase_column(self, column: int, steps: tuple[Step, ...]) -> PhraseColumn:
        title = steps[-1].arguments[0]
        key = title, _kernels.backend()
        if key not in self.gazetteers:
            self.gazetteers[key] = Gazetteer(title, self.lexicons[title])
        return PhraseColumn(column, self._chain(column, steps[:-1]), self.gazetteers[key])

    def _vector_groups(self) -> tuple[VectorGroup, ...]:
        by_path: dict[Path, dict[int, str]] = {}
        for parsed, text in self.parsed.items():
            if parsed.is_vector:
                (cell,) = parsed.cells
                by_path.setdefault((cell.column, cell.steps), {})[cell.offset] = text
        groups = []
        for (column, (*steps, (_, (title,)))), texts in by_path.items():
            steps += [Step(function, ()) for function in self.vectors[title]._vocabulary.functions]
            views = self._chain(column, tuple(steps))
            groups.append(VectorGroup(title, column, views, tuple(texts), tuple(texts.values())))
        return tuple(groups)

    def compile(self, n_columns: int) -> CompiledTemplates:
        keyed = {parsed: text for parsed, text in self.parsed.items() if not parsed.is_vector}
        cells = [cell for parsed in keyed for cell in parsed.cells]
        phrase_paths = dict.fromkeys(filter(None, map(_phrase_of, cells)))
        phrase_columns = {path: column for column, path in enumerate(phrase_paths, n_columns)}
        facts = tuple(dict.fromkeys(filter(None, map(_fact_of, cells))))
        n_given = n_columns + len(phrase_columns)

        def path_of(cell: Cell) -> Path:
            if phrase := _phrase_of(cell):
                return phrase_columns[phrase], cell.steps[len(phrase[1]) :]
            if fact := _fact_of(cell):
                return n_given + facts.index(fact), cell.steps[1:]
            return cell.column, cell.steps

        groups = self._vector_groups()
        paths = [*map(path_of, cells), *((group.column, ()) for group in groups)]
        if self.reading.normalises or "sentence_case" in facts:
            paths.append(FOLDED_WORD)
        needed = {(column, steps[:depth]): None for column, steps in paths for depth in range(len(steps) + 1)}
        number_of = {path: number for number, path in enumerate(sorted(needed, key=lambda path: path[0]))}
        views = tuple(
            self._view(column, number_of[column, steps[:-1]], steps[-1])
            if steps
            else View(column, -1, "cell", 0, bytes)
            for column, steps in number_of
        )
        patterns = tuple(
            Pattern(parsed.is_edge, tuple((number_of[path_of(cell)], cell.offset) for cell in parsed.cells))
            for parsed in keyed
        )
        margin = max((abs(offset) for group in groups for offset in group.offsets), default=0)
        program = Program(n_given + len(facts), views, patterns, margin=margin, facts=facts)
        program = program._replace(folded_view=number_of.get(FOLDED_WORD, -1))
        if self.reading.marks_unknown:
            program = program._replace(whole_views=(number_of[NORMAL_WORD], number_of[FOLDED_WORD]))
        phrases = tuple(self._phrase_column(*path) for path in phrase_columns)
        tests = tuple(
            LexiconTest(steps[-1].arguments[0], column, self._chain(column, steps[:-1]))
            for column, steps in number_of
            if steps and steps[-1].function in cell_functions.OTHERWISE
        )
        return CompiledTemplates(program, tuple(keyed.values()), phrases, groups, tests)
