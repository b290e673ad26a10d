"""Files that spreadsheets save."""

import csv
import io

import numpy as np
import pytest

from fastcrf import read_conll, stream_conll
from fastcrf._data import text_file as lines
from tests.support.column_files import CLEAN, SHEET, SHEET_X, SHEET_Y, X, Y

OPTIONS = {"header": True, "group": "Sentence #"}
ROWS = list(csv.reader(io.StringIO(SHEET)))


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


FORMS = {
    "clean": (SHEET, ","),
    "mark and CRLF": ("\ufeff" + saved(ROWS), ","),
    "semicolons": (saved(ROWS, delimiter=";"), ";"),
    "tabs": (saved(ROWS, delimiter="\t"), "\t"),
    "all quoted": (saved(ROWS, quoting=csv.QUOTE_ALL), ","),
    "an empty last column": (SHEET.replace("\n", ",\n"), ","),
    "empty rows": (",,,\n" + SHEET.replace("Sentence: 2", ",,,\nSentence: 2") + ",,,\n\n", ","),
    "every row numbered": (SHEET.replace("\n,", "\nSentence: 1,"), ","),
    "no final newline": (SHEET.rstrip(), ","),
}


@pytest.mark.parametrize("block_bytes", [1, 30, 1000])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_sheet(form, block_bytes, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    text, sep = FORMS[form]
    assert read_conll(write(text), sep=sep, **OPTIONS) == (SHEET_X, SHEET_Y)


def test_a_stream_takes_the_same_options(write):
    pairs = zip(*stream_conll(write(SHEET), sep=",", **OPTIONS), strict=True)
    assert list(pairs) == list(zip(SHEET_X, SHEET_Y, strict=True))


@pytest.mark.parametrize("name", ["data.txt", "data.csv"])
@pytest.mark.parametrize("form", FORMS)
def test_no_option_is_needed(name, form, write):
    assert read_conll(write(FORMS[form][0], name)) == (SHEET_X, SHEET_Y)


def test_the_name_implies_commas_only_where_nothing_else_reads(write):
    assert read_conll(write(SHEET, "data.csv"), **OPTIONS) == (SHEET_X, SHEET_Y)
    assert read_conll(write(CLEAN.replace(" ", ","), "data.csv")) == (X, Y)
    assert read_conll(write(", , O\n" + CLEAN, "data.csv"))[0][0] == [(",", ","), *X[0]]


@pytest.mark.parametrize("title", ["My corpus\n", "My corpus,,,\n", "My corpus\n\n"])
def test_a_title_is_passed_over(title, write):
    assert read_conll(write(title + SHEET), sep=",", **OPTIONS) == (SHEET_X, SHEET_Y)


@pytest.mark.parametrize("options", [{"group": 0}, {"header": True}])
def test_what_is_not_given_is_worked_out(options, write):
    assert read_conll(write(SHEET), sep=",", **options) == (SHEET_X, SHEET_Y)


def test_spaces_after_the_separators_are_dropped(write):
    assert read_conll(write(CLEAN.replace(" ", ", ")), sep=",") == (X, Y)


def test_cells_may_be_empty(write):
    path = write("a,,B-X\nb,NN,\n")
    assert read_conll(path, sep=",", verbatim=True) == ([[("a", ""), ("b", "NN")]], [["B-X", ""]])
    assert read_conll(path, sep=",", unknown="")[1] == [["B-X", None]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,O\n",O\nb,O\n', "line 2: a cell's quotes are not closed"),
        ("a,O\n,,O\n", "line 2: .*needs quotes"),
        ("a,DT,O\nb,O\n", "line 2: the first row has 3 columns"),
    ],
)
def test_a_bad_row_is_located(text, message, write):
    with pytest.raises(ValueError, match=message):
        read_conll(write(text), sep=",")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ", "}, "one character"),
        ({"sep": ",", "header": "yes"}, "True or False"),
        ({"sep": ",", "header": True, "group": "Sentence"}, "no column 'Sentence'.*'Sentence #'"),
        ({"sep": ",", "header": False, "label": "Tag"}, "Names need a header"),
    ],
)
def test_bad_options(options, message, write):
    with pytest.raises(ValueError, match=message):
        read_conll(write(SHEET), **options)


@pytest.mark.parametrize("sep", ",;\t")
def test_whatever_the_csv_module_writes_reads_back(sep, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 50)
    random, alphabet = np.random.default_rng(0), list('ab字 ",;\t#')
    words = [["".join(random.choice(alphabet, random.integers(4))) for _ in range(1 + n % 5)] for n in range(60)]
    words[7][0] = "two\nlines"
    rows = [["n", "word", "tag"], *([n, word, "O"] for n, row in enumerate(words) for word in row)]
    found = read_conll(write(saved(rows, delimiter=sep)), sep=sep, header=True, group="n")[0]
    assert found == [[(word,) for word in row] for row in words]
