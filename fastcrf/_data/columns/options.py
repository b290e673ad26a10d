"""What users may say about a table. Whatever they say wins over what the table suggests."""

from typing import NamedTuple

from ..._core.settings import check_flag
from ..text_file import check_encoding

Column = int | str  # as users name one


class TableOptions(NamedTuple):
    """The options say how to read a table. `read_conll` describes each."""

    encoding: str = "utf-8"
    sep: str | None = None
    header: bool | None = None
    group: Column | None = None
    unknown: str | None = None
    quoting: bool | None = None
    verbatim: bool = False

    @property
    def describes_a_table(self) -> bool:
        """Tell whether any option is given that only a table can have."""
        return (self.sep, self.header, self.group, self.quoting) != (None, None, None, None)

    def checked(self) -> "TableOptions":
        check_encoding(self.encoding)
        if self.sep is not None and (not isinstance(self.sep, str) or len(self.sep) != 1 or self.sep in '"\r\n'):
            raise ValueError(f'sep must be one character, such as ",", ";" or a tab, not {self.sep!r}')
        if not isinstance(self.unknown, str | None):
            raise ValueError(f"unknown must be a str or None, not {self.unknown!r}")
        header = None if self.header is None else check_flag("header", self.header)
        quoting = None if self.quoting is None else check_flag("quoting", self.quoting)
        return self._replace(header=header, quoting=quoting, verbatim=check_flag("verbatim", self.verbatim))
