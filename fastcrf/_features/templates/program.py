"""From parsed templates to what the kernels run.

A phrase depends on a token's neighbours, so it is worked out first, as a further column that patterns then read.
Vectors have no keys, and so are no patterns.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from ... import _kernels
from ..._core.strings import decode_text, encode_text
from ..._kernels.contract.text import Lexicon, Pattern, Program, View
from ..vectors import Vectors
from . import cell_functions
from .gazetteer import Gazetteer
from .lexicons import LexiconEntries, as_table
from .syntax import Cell, ParsedTemplate, Step

Path = tuple[int, tuple[Step, ...]]  # a column, and some functions of its cell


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


def _on_utf8(function: Callable[[str], str], cell: bytes) -> bytes:
    return encode_text(function(decode_text(cell)))


class Compiler:
    """A compiler makes programs of some templates, and keeps the tables that it has made of their lexicons."""

    def __init__(
        self, parsed: dict[ParsedTemplate, str], lexicons: Mapping[str, LexiconEntries], vectors: Mapping[str, Vectors]
    ) -> None:
        self.parsed = parsed
        self.lexicons = lexicons
        self.vectors = vectors
        self.tables: dict[Step, Lexicon] = {}
        self.gazetteers: dict[tuple[str, str], Gazetteer] = {}

    def _view(self, column: int, parent: int, step: Step) -> View:
        function, arguments = step
        if function in cell_functions.OF_TOKENIZERS:
            return View(column, parent, function, 0, partial(_on_utf8, cell_functions.OF_TOKENIZERS[function]))
        call = cell_functions.bind(function, list(arguments), self.lexicons)
        if function in cell_functions.OTHERWISE and step not in self.tables:
            self.tables[step] = as_table(self.lexicons[arguments[0]], call, cell_functions.OTHERWISE[function])
        size = int(arguments[0]) if function in ("prefix", "suffix") else 0
        return View(column, parent, function, size, partial(_on_utf8, call), self.tables.get(step))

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
        phrase_columns: dict[Path, int] = {}

        def path_of(cell: Cell) -> Path:
            for depth, step in enumerate(cell.steps, 1):
                if step.function == "phrase":
                    column = phrase_columns.setdefault(
                        (cell.column, cell.steps[:depth]), n_columns + len(phrase_columns)
                    )
                    return column, cell.steps[depth:]
            return cell.column, cell.steps

        keyed = {parsed: text for parsed, text in self.parsed.items() if not parsed.is_vector}
        groups = self._vector_groups()
        paths = [path_of(cell) for parsed in keyed for cell in parsed.cells] + [(group.column, ()) for group in groups]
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
        program = Program(n_columns + len(phrase_columns), views, patterns, margin=margin)
        phrases = tuple(self._phrase_column(*path) for path in phrase_columns)
        tests = tuple(
            LexiconTest(steps[-1].arguments[0], column, self._chain(column, steps[:-1]))
            for column, steps in number_of
            if steps and steps[-1].function in cell_functions.OTHERWISE
        )
        return CompiledTemplates(program, tuple(keyed.values()), phrases, groups, tests)
