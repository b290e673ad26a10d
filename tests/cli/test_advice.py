"""Follows the advice of each refusal, as its message words it, in Python and on the command line."""

import ast
import json
import re
from pathlib import Path

import pytest

import fastcrf
from fastcrf import InputError, read_annotations, read_conll

pytestmark = pytest.mark.filterwarnings("ignore:skipped", "ignore:.* cut a token", "ignore:every token has the same")
NESTED = "Bank\tB-ORG\tO\nBonn\tI-ORG\tB-LOC\n\nGraz\tB-LOC\tO\n"
IDS = "".join(f"{name}\t{word}\tO\n" for name, word in zip(["s9"] * 3 + ["s4"] * 3, "abcdef", strict=True))
MISC = "1\tZib\t_\tX\t_\t_\t0\troot\t_\tA=b|name=B-PER\n2\tis\t_\tX\t_\t_\t1\tcop\t_\t_\n"
# A file, and for each remedy in order, the words and the labels that it must give, with | between sequences.
TABLES = {
    "nested": (NESTED, ["Bank Bonn|Graz", "B-ORG I-ORG|B-LOC"], ["Bank Bonn|Graz", "O B-LOC|O"]),
    "nested, with no prefixes": ("a PER O\nb O O\nc LOC PER\n", ["a b c", "PER O LOC"], ["a b c", "O O PER"]),
    "no words": ("sentence,tag\n1,O\n2,B-X\n", ["1 2", "O B-X"]),
    "labels first": ("B-PER Zib\nO went\n", ["Zib went", "B-PER O"], ["B-PER O", "Zib went"]),
    "placeholders": ("Zib NNP PER\nis VBZ -\nin IN -\n", ["Zib is in", "NNP VBZ IN"], ["Zib is in", "PER - -"]),
    "scores": ("Zib B-PER 0.9\nis O 0.8\n", ["Zib is", "B-PER O"], ["Zib is", "0.9 0.8"]),
    "two candidates": ("word,ner,tag\nZib,B-PER,N\nis,O,V\n", ["Zib is", "B-PER O"], ["Zib is", "N V"]),
    "a header or not": ("foo tag\nbar noun\n", ["bar", "noun"], ["foo bar", "tag noun"]),
    "two separators": ("a,b;X\nc,d;Y\n", ["a c", "b;X d;Y"], ["a,b c,d", "X Y"]),
    "ids or words": (IDS, ["a b c|d e f", "O O O|O O O"], ["s9 s9 s9 s4 s4 s4", "O O O O O O"]),
    "an open quote": ('a,O\n",O\nb,B-X\n', ['a " b', "O O B-X"]),
    "two stray quotes": ('a,O\n",O\nb,B-X\n",O\n', ['a " b "', "O O B-X O"], ["a ,O\nb,B-X\n", "O O"]),
    "spelling": ("a B-PER\nb B-per\n", ["a b", "B-PER B-per"]),
    "a zero": ("a B-PER\nb 0\n", ["a b", "B-PER 0"]),
    "an empty label": ("a,B-X\nb,\nc,O\n", ["a b c", "B-X None O"]),
    "UTF-16 with no mark": ("a A\nb B\n".encode("utf-16-le"), ["a b", "A B"]),
}
TWO_TEXTS = json.dumps(
    {
        "data": {"a": "Zib is", "b": "Zib was"},
        "annotations": [{"result": [{"value": {"start": 0, "end": 3, "labels": ["X"]}}]}],
    }
)
SHIFTED = "\n".join(
    json.dumps([f"we met {name} there", [[8, 8 + len(name), "X"]]]) for name in ("Zib", "Mokka", "Quor")
)
GOOD = '{"text": "Zib is", "label": [[0, 3, "X"]]}\n'
# A file, and for each remedy in order, the words of the spans that it must give. None is a remedy that leaves none.
EXPORTS = {
    "units": ('{"text": "🌱東京都に", "label": [[2, 4, "X"]]}', ["京都"], ["東京"]),
    "two keys": ('{"text": "Zib is", "label": [[0, 3, "X"]], "entities": [[4, 6, "X"]]}', ["Zib"], ["is"]),
    "another key": (GOOD.replace("label", "marks"), ["Zib"]),
    "another text": (GOOD.replace("text", "body"), ["Zib"]),
    "another tool's text": (GOOD.replace("text", "content"), ["Zib"]),
    "a group": ('{"text": "Zib is", "ents": [], "spans": {"sc": [{"start": 0, "end": 3, "label": "X"}]}}', ["Zib"]),
    "two texts": (TWO_TEXTS, ["Zib"], ["Zib"]),
    "a bad record": (GOOD + '{"text": "a", "label": [[0, 9, "X"]]}', ["Zib"]),
    "a record not annotated": (GOOD + '{"text": "Mok is"}', ["Zib"]),
    "a shift": (SHIFTED, ["ib ", "okka ", "uor "]),
    "two columns of text": ('a,b,marks\nZib is,Mok is,"[[0, 3, ""X""]]"\n', ["Zib"], ["Mok"]),
    "labels first": ("B-PER Zib\nO went\n", ["Zib"], ["B-PER", "O"]),
}


def keywords_in(error):
    calls = re.findall(r", pass (\w+=.*?)(?=\. [A-Z]|$)", str(error))
    return [
        {each.arg: ast.literal_eval(each.value) for each in ast.parse(f"f({call})").body[0].value.keywords}
        for call in calls
    ]


def flags_in(message):
    return re.findall(r", pass (--.*?)(?=\. [A-Z]|$)", message)


def refusal_of(read, path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    return caught.value


def shown(rows):
    return "|".join(" ".join(map(str, row)) for row in rows)


@pytest.mark.parametrize("name", TABLES)
def test_a_tables_remedies(name, write, run):
    text, *expected = TABLES[name]
    path = write(text)
    found = [read_conll(path, **options) for options in keywords_in(refusal_of(read_conll, path))]
    assert [[shown([token[0] for token in tokens] for tokens in X), shown(y)] for X, y in found] == expected
    for flags, (X, y) in zip(flags_in(run("train data.txt -o model -q", fails=True)), found, strict=True):
        run(f"train data.txt -o model -q --plain {flags}")
        assert fastcrf.load("model").state_weights() == fastcrf.CRF().fit(X, y).model_.state_weights()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_exports_remedies(name, write, run):
    text, *expected = EXPORTS[name]
    path = write(text)
    found = [read_annotations(path, **options) for options in keywords_in(refusal_of(read_annotations, path))]
    assert [[text[a:b] for text, row in zip(*each, strict=True) for a, b, _ in row] for each in found] == expected
    command = "train data.txt -o model -q --format annotations"
    for flags, annotations in zip(flags_in(run(command, fails=True)), found, strict=True):
        run(f"{command} {flags}")
        assert fastcrf.load("model").state_weights() == fastcrf.TextCRF().fit(*annotations).model_.state_weights()


def test_the_remedies_for_columns_that_were_named(write):
    path = write(MISC)
    found = [
        read_conll(path, **{"label": "misc"} | each)[1]
        for each in keywords_in(refusal_of(read_conll, path, label="misc"))
    ]
    assert found == [[["B-PER", "O"]], [["A=b|name=B-PER", "_"]]]
    (options,) = keywords_in(refusal_of(read_conll, write("A a\nB b\n"), label=0))
    assert read_conll(path, label=0, **options) == ([[("a",), ("b",)]], [["A", "B"]])
    (options,) = keywords_in(refusal_of(read_conll, write("x y\na b\n"), label="y"))
    assert read_conll(path, label="y", **options) == ([[("a",)]], [["b"]])


def test_the_remedies_of_tag(run):
    run("train data -o model -q", data="Zib B-PER\nis O\n\nis O\n")
    as_text, as_words, as_row = (
        run(f"tag model line {flags}") for flags in flags_in(run("tag model line", fails=True, line="is Zib is\n"))
    )
    assert json.loads(as_text)["text"] == "is Zib is"
    assert (as_words.split()[::2], as_row) == (["is", "Zib", "is"], "is Zib is O\n")
    fastcrf.CRF().fit([["a", "b"]], [["x y", "z"]]).model_.save("spaced")
    (flags,) = flags_in(run("tag spaced data", fails=True))
    assert json.loads(run(f"tag spaced words {flags}", words="a A\n"))["labels"] == ["x y"]
    (flags,) = flags_in(run("train export -o model --format columns", fails=True, export=GOOD))
    run(f"train export -o model -q {flags}")
    assert Path("model").exists() and fastcrf.load("model").extract("Zib is")[0].text == "Zib"
