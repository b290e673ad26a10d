import io
import re
import shlex
import sys
from pathlib import Path

import pytest

from fastcrf._cli import main

WINDOWS_PATH = re.compile(r"\b[A-Z]:\\\S*")  # whose backslashes shlex would drop


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder of the given files. Returns its output, or if it must fail, its one line of error.

    After a success, `run.messages` has what went to standard error.
    """
    monkeypatch.chdir(tmp_path)

    def outcome(command, stdin="", fails=False, **files):
        for name, text in files.items():
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        arguments = shlex.split(WINDOWS_PATH.sub(lambda path: path[0].replace("\\", "/"), command))
        if not fails:
            main(arguments)
            output, outcome.messages = capsys.readouterr()
            return output
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        output, error = capsys.readouterr()
        assert stop.value.code
        assert (output, error.count("\n")) == ("", 1)
        return error

    return outcome
