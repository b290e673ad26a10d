"""The template language. Python's `ast` parses it, and nothing in it is ever run."""

import ast
import re
import warnings
from typing import Any, NamedTuple

from ..._core.limits import MAX_CELLS, MAX_OFFSET, MAX_TEMPLATE_LENGTH
from ..._kernels.contract.sentences import FACTS

MAX_DEPTH = 8


class Step(NamedTuple):
    function: str
    arguments: tuple[Any, ...]  # those after the cell


class Cell(NamedTuple):
    column: int
    steps: tuple[Step, ...]  # the innermost function first
    offset: int

    def n_calls(self, function: str) -> int:
        return sum(step.function == function for step in self.steps)


class ParsedTemplate(NamedTuple):
    is_edge: bool
    cells: tuple[Cell, ...]

    @property
    def is_vector(self) -> bool:
        return any(cell.n_calls("vector") for cell in self.cells)


def _parse_cell(tree: ast.expr, names: tuple[str, ...], depth: int) -> Cell:
    match tree:
        case ast.Subscript(ast.Name(name), index):
            if name not in names:
                raise ValueError(f"there is no column {name!r}; the names are {', '.join(names)}")
            if not re.fullmatch(r"[-+]?\d+", offset := ast.unparse(index)) or abs(int(offset)) > MAX_OFFSET:
                raise ValueError(f"an offset is an integer from -{MAX_OFFSET} to {MAX_OFFSET}")
            return Cell(names.index(name), (), int(offset))
        case ast.Call(ast.Name("edge")):
            raise ValueError("edge(...) takes one argument, and encloses a whole template")
        case ast.Call(ast.Name(function), [inner, *rest], []):
            if depth == MAX_DEPTH:
                raise ValueError(f"functions nest more than {MAX_DEPTH} deep")
            step = Step(function, tuple(each.value if isinstance(each, ast.Constant) else None for each in rest))
            cell = _parse_cell(inner, names, depth + 1)
            return cell._replace(steps=(*cell.steps, step))
    raise ValueError("expected bias, a cell such as word[0], a function of a cell, or cells joined by &")


def _parse_cells(tree: ast.expr, names: tuple[str, ...]) -> tuple[Cell, ...]:
    match tree:
        case ast.Name("bias"):
            return ()
        case ast.BinOp(left, ast.BitAnd(), right):
            return _parse_cells(left, names) + _parse_cells(right, names)
    return (_parse_cell(tree, names, 0),)


def _check_nesting(parsed: ParsedTemplate) -> None:
    if any(cell.n_calls("phrase") + cell.n_calls("vector") > 1 for cell in parsed.cells):
        raise ValueError("phrase(...) and vector(...) cannot enclose one another")
    for cell in parsed.cells:
        if n_facts := sum(map(cell.n_calls, FACTS)):
            is_plain = n_facts == 1 and cell.steps[0].function in FACTS and cell.column == 0
            if not is_plain or cell.n_calls("phrase") or cell.n_calls("vector"):
                raise ValueError(
                    f"{' and '.join(FACTS)} take a plain cell of the first column, and give no phrase or vector"
                )
    if parsed.is_vector and (parsed.is_edge or len(parsed.cells) > 1 or parsed.cells[0].steps[-1].function != "vector"):
        raise ValueError("vector(...) gives numbers, and so is a whole template: nothing can enclose it or join it")


def parse(text: str, names: tuple[str, ...]) -> ParsedTemplate:
    """Parse a template whose columns have these names. The functions and their arguments are not yet checked."""
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise ValueError(f"it is longer than {MAX_TEMPLATE_LENGTH} characters")
    with warnings.catch_warnings(action="ignore"):  # Python keeps "\d" as written, but warns
        tree = ast.parse(text, mode="eval").body
    is_edge = False
    match tree:
        case ast.Call(ast.Name("edge"), [inner], []):
            is_edge = True
            tree = inner
    parsed = ParsedTemplate(is_edge, _parse_cells(tree, names))
    if len(parsed.cells) > MAX_CELLS:
        raise ValueError(f"it joins more than {MAX_CELLS} cells")
    _check_nesting(parsed)
    return parsed
