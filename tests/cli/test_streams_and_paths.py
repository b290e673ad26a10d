"""Pipes, redirection, names and open files, in real processes. Windows differs from POSIX in each of these."""

import json
import os
import subprocess
import sys
import threading

import pytest

import fastcrf
from fastcrf._core import files

COMMAND = [sys.executable, "-m", "fastcrf"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = fastcrf.TextCRF().fit(["Ana sings", "call Bo"], [[(0, 3, "人")], [(5, 7, "人")]]).model_
    fitted.save("m.crf")
    return fitted


def output_of(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], **PIPES, check=True, **options).stdout


def texts_in(output):
    return [json.loads(line)["text"] for line in output.splitlines()]


def test_a_name_with_brackets_is_no_pattern(model, write):
    write("right\n", "t[1].txt"), write("wrong\n", "t1.txt")
    assert texts_in(output_of("tag", "m.crf", "t[1].txt")) == ["right"]


def test_wildcards_are_expanded_where_no_shell_does(model, write, run, monkeypatch):
    write("first\n", "t[1]a.txt"), write("second\n", "t[1]b.txt"), write("wrong\n", "t1c.txt")
    monkeypatch.setattr("fastcrf._cli.sources.opening.sys", type("System", (), {"platform": "win32"}))
    assert texts_in(run("tag m.crf t[1]?.txt")) == ["first", "second"]


def test_a_closed_pipe_ends_the_command_in_silence(model, write):
    write("Ana sings\n" * 100_000, "long.txt")
    with subprocess.Popen([*COMMAND, "tag", "m.crf", "long.txt"], **PIPES) as process:
        assert texts_in(process.stdout.readline()) == ["Ana sings"]
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_pipe_is_answered_while_it_is_open(model):
    with subprocess.Popen([*COMMAND, "tag", "m.crf"], **PIPES) as process:
        (watchdog := threading.Timer(300, process.kill)).start()
        try:
            for text in ("one", "two"):
                process.stdin.write(json.dumps({"text": text}).encode() + b"\n")
                process.stdin.flush()
                assert texts_in(process.stdout.readline()) == [text]
        finally:
            watchdog.cancel()


@pytest.mark.parametrize("command", ["eval m.crf t.jsonl", "inspect m.crf"])
def test_redirected_output_is_utf_8(model, write, command):
    write('{"text": "Ana sings", "label": [[0, 3, "人"]]}\n', "t.jsonl")
    assert "人" in output_of(*command.split(), env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()


def refuse_replacing(monkeypatch, n_times):
    replace, refusals = os.replace, iter(range(n_times))

    def refuse(*paths):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(files, "PAUSES", (0, 0, 0))


def test_a_save_waits_for_a_file_that_is_open_for_a_moment(model, write, monkeypatch):
    refuse_replacing(monkeypatch, 3)
    model.save(write("old", "held.crf"))
    assert fastcrf.load("held.crf").labels == model.labels and sorted(os.listdir()) == ["held.crf", "m.crf"]


def test_a_new_model_is_kept_if_the_old_file_stays_open(model, write, monkeypatch):
    if sys.platform != "win32":
        refuse_replacing(monkeypatch, 99)
    with open(write("old", "held.crf")) as held, pytest.raises(OSError, match="The new file is") as failure:
        try:
            model.save("held.crf")
        finally:
            assert held.read() == "old"
    (kept,) = set(os.listdir()) - {"held.crf", "m.crf"}
    assert failure.value.strerror.endswith(kept) and fastcrf.load(kept).state_weights() == model.state_weights()


def test_a_checkpoint_that_cannot_be_replaced_leaves_no_copies(tmp_path, monkeypatch):
    refuse_replacing(monkeypatch, 99)
    with pytest.warns(UserWarning, match="cannot write the checkpoint"):
        fastcrf.CRF(checkpoint=tmp_path / "progress").fit([["a", "b"]], [["A", "B"]])
    assert not os.listdir(tmp_path)
