"""An estimator's model. Pickles name this module, its class, and the keys of its state."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

DATA_KEY = "__FILE_RESOURCE_DATA__"


def _remove(path: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child leaves its parent's file alone
        Path(path).unlink(missing_ok=True)


class FileResource:
    """A resource keeps the model in memory. It makes a temporary file only for a program that asks for its `name`."""

    def __init__(self, filename: Any = None, keep_tempfiles: bool = False, data: bytes | None = None) -> None:
        self.auto = filename is None  # whether any file is a temporary one
        self.keep_tempfiles = keep_tempfiles
        self._name = filename
        self._data = data
        self._is_cleaned = False

    @property
    def name(self) -> Any:
        """Give the path of the model's file, or None if there is neither a file nor a model."""
        if self._data is not None and not self._is_cleaned:
            self.ensure_name()
        return self._name

    def ensure_name(self) -> None:
        """Make a temporary file, with any model in it, unless there is a file already."""
        if self._name is None:
            with tempfile.NamedTemporaryFile(prefix="model", suffix=".crfsuite", delete=False) as file:
                file.write(self._data or b"")
            self._name = file.name
            if not self.keep_tempfiles:
                weakref.finalize(self, _remove, file.name, os.getpid())

    def cleanup(self) -> None:
        """Remove a temporary file, unless `keep_tempfiles` is set. `name` is then None, but the model is kept."""
        if self.auto and not self.keep_tempfiles:
            self._is_cleaned = True
            if self._name is not None:
                _remove(self._name, os.getpid())
                self._name = None

    def refresh(self) -> None:
        """Put a new temporary file in the place of the old."""
        self.cleanup()
        self.ensure_name()

    def _read(self) -> bytes | None:
        """Give the model's bytes, or None if there is neither a model nor a file's name."""
        if self._data is None and self._name is not None:
            self._data = Path(self._name).read_bytes()
            if self.auto and not self._data:  # `ensure_name` made it before there was a model
                self._data = None
        return self._data

    def __getstate__(self) -> dict[str, Any]:
        has_file = self._name is not None and os.path.isfile(self._name)
        data = self._read() if has_file else self._data
        return {"name": None if self.auto else self._name, "keep_tempfiles": self.keep_tempfiles, DATA_KEY: data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        name = None if state.get("auto") else state["name"]
        FileResource.__init__(self, name, state.get("keep_tempfiles", False), state.get(DATA_KEY))
