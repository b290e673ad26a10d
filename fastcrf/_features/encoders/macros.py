"""`Tokens` through the templates of CRF++ or Wapiti. An attribute is a whole expansion."""

from typing import Self

import numpy as np

from ... import _kernels
from ..._core.arrays import Array
from ..._core.contents import Contents, string_arrays
from ..._core.limits import MAX_COLUMNS
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries, TemplateIndex, Tokens
from ..macros.expansion import expand_as_text
from ..macros.program import MacroProgram
from ..templates.macro_syntax import padding_of
from ..templates.templates import MacroTemplates
from .encoder import ColumnEncoder, Ids, Spelling

TEXT_ARRAYS = {STATE: "text", EDGE: "edge_text"}  # in a model file


class MacroEncoder(ColumnEncoder):
    kind = "macros"
    templates: MacroTemplates

    def __init__(
        self,
        templates: MacroTemplates,
        n_columns: int,
        expansions: Spelling | None = None,
        takes_more: bool = False,  # an imported model knows only how many columns it needs
    ) -> None:
        super().__init__(templates, n_columns)
        self.takes_more = takes_more
        self.indexes = {
            factor: _kernels.current().text.string_index(expansions[factor] if expansions else NO_STRINGS)
            for factor in ChainFactor
        }
        on_steps = [template for template in templates._parsed_macros if template.on_steps]
        self.parsed = {
            STATE: [template for template in templates._parsed_macros if template.on_states],
            EDGE: [template for template in on_steps if template.macros],
        }
        # A bigram template without macros is the plain transitions.
        self.has_transitions = len(self.parsed[EDGE]) < len(on_steps)
        self.compiled = MacroProgram.of(self.parsed, n_columns, padding_of(templates._dialect))
        self.program = self.compiled.program if self.compiled else None

    def index(self) -> TemplateIndex | None:
        return self.compiled.index_of(self.spell()) if self.compiled else None

    def encode(self, inputs: Tokens, learn: bool) -> Batch:
        if self.compiled:
            expanded = self.compiled.expand(inputs)
        else:
            expanded = expand_as_text(inputs, self.parsed, padding_of(self.templates._dialect))
        entries = {}
        for factor, (expansions, places) in expanded.items():
            ids = np.append(self.indexes[factor].find(expansions, learn), np.int32(-1))
            entries[factor] = Entries.even(ids[places])
        return Batch.of(inputs.bounds, entries)

    def n_attributes(self, factor: ChainFactor) -> int:
        return len(self.indexes[factor])

    def cell_values(self) -> Strings:
        index = self.index()
        return index.vocabulary().values if index else NO_STRINGS

    def select(self, kept: Ids) -> Self:
        return self.from_spelling({factor: strings.take(kept[factor]) for factor, strings in self.spell().items()})

    def names(self, factor: ChainFactor) -> list[str]:
        return list(map(decode_text, self.indexes[factor].strings().tolist()))

    def spell(self) -> Spelling:
        return {factor: index.strings() for factor, index in self.indexes.items()}

    def from_spelling(self, spelling: Spelling) -> Self:
        return type(self)(self.templates, self.n_columns, spelling, self.takes_more)

    def contents(self) -> Contents:
        templates, dialect = self.templates._arguments()
        arrays: dict[str, Array] = {}
        for factor, strings in self.spell().items():
            arrays |= string_arrays(TEXT_ARRAYS[factor], strings)
        fields = {"templates": templates, "dialect": dialect, "n_columns": self.n_columns}
        return Contents(fields | {"more_columns": self.takes_more}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        templates = MacroTemplates._from_texts(contents.fields["templates"], contents.fields["dialect"])
        expansions = {factor: contents.strings(name) for factor, name in TEXT_ARRAYS.items()}
        n_columns = contents.integer("n_columns", MAX_COLUMNS)
        self = cls(templates, n_columns, expansions, bool(contents.fields["more_columns"]))
        if self.n_attributes(EDGE) and not self.parsed[EDGE]:
            raise ValueError("it has edge attributes, but no template that makes them")
        return self
