"""read_conll on files as people save them."""

import gzip

import numpy as np
import pytest

from fastcrf import InputError, read_conll
from fastcrf._data import text_file as lines
from tests.support.column_files import CLEAN, CONLLU, NAMED_CONLLU, TABBED, VARIANTS, X, Y
from tests.support.synthetic import on_reference

pytestmark = pytest.mark.both_sides


@pytest.mark.parametrize("block_bytes", [1, 7, 1000])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(variant, block_bytes, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    assert read_conll(write(VARIANTS[variant])) == (X, Y)


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("word", ["#", "#tag", '"', "NA", "10\xa0000", "\xa0", "a\u2028b", "\x85", "\x0c", "1-2", "_"])
def test_odd_words_are_tokens(word, separator, write):
    text = f"{word} A\nb B\n{word} C\n\n{word} D\n".replace(" ", separator)
    assert read_conll(write(text)) == ([[(word,), ("b",), (word,)], [(word,)]], [["A", "B", "C"], ["D"]])


def test_a_token_with_a_space_stays_whole_between_tabs(write):
    assert read_conll(write("New York\tLOC\nis\tO\n")) == ([[("New York",), ("is",)]], [["LOC", "O"]])


def test_choosing_columns(write):
    path, words = write(CLEAN), [[token[:1] for token in x] for x in X]
    assert read_conll(path, label=1) == (words, [["PRP", "VBZ"], ["NN", "."]])
    assert read_conll(path, columns=[-2, 0]) == ([[token[::-1] for token in x] for x in X], Y)
    assert read_conll(path, columns=[0, 1], label=None) == (X, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": 3}, "no column 3"),
        ({"label": "upos"}, "no column 'upos'"),
        ({"label": 0}, "no column is left"),
        ({"columns": [0, 2]}, "both the label"),
        ({"encoding": "nonsense"}, "no text encoding"),
    ],
)
@pytest.mark.once
def test_bad_options(options, message, write):
    with pytest.raises(ValueError, match=message):
        read_conll(write(CLEAN), **options)


@pytest.mark.parametrize("name", ["data.conllu", "data.txt"])
def test_conllu(name, write):
    path = write(CONLLU, name)
    assert read_conll(path) == ([[("Do",), ("n't",), ("#go",)], [("10 000",)]], [["AUX", "PART", "VERB"], ["NUM"]])
    tokens, labels = read_conll(path, columns=["lemma", "upos"], label="xpos")
    assert (tokens[0][1], labels[0][1]) == (("not", "PART"), "RB")


@pytest.mark.once
def test_gzip(write):
    assert read_conll(write(gzip.compress(CLEAN.encode()), "data.txt.gz")) == (X, Y)
    for broken in (gzip.compress(CLEAN.encode())[:-9], CLEAN):
        with pytest.raises(ValueError, match="not a whole gzip file"):
            read_conll(write(broken, "data.txt.gz"))


@pytest.mark.parametrize("text", ["", "\n \n", "# sent_id = 1\n", "-DOCSTART- O\n"])
def test_a_file_without_tokens(text, write):
    assert read_conll(write(text)) == ([], [])


@pytest.mark.parametrize("block_bytes", [5, 1000])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (CLEAN.replace("字 NN", "字"), 4),
        (CLEAN.replace("runs", "runs fast"), 2),
        (TABBED.replace("NN\t", ""), 4),
        (CLEAN.replace(". . O", ".").replace("\n", "\r\n"), 5),
        (CONLLU.replace("\tadvmod", ""), 6),
    ],
)
def test_a_row_with_other_columns_is_located(text, line, block_bytes, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    with pytest.raises(ValueError, match=rf"data\.txt, line {line}: .* columns"):
        read_conll(write(text))


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 2), ("cp1252", 2)])
@pytest.mark.once
def test_another_encoding_is_never_guessed(encoding, line, write):
    path = write("a A\nné B\n".encode(encoding))
    with pytest.raises(ValueError, match=f"line {line}: .*encoding="):
        read_conll(path)
    assert read_conll(path, encoding=encoding) == ([[("a",), ("né",)]], [["A", "B"]])


@pytest.mark.once
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_cut_inside_its_last_character_is_refused(encoding, write):
    """Dropping those bytes would leave a row that looks whole, with another label."""
    with pytest.raises(ValueError, match=f"line 2: not {encoding} text"):
        read_conll(write("a A\nb B字".encode(encoding)[:-1]), encoding=encoding)


@pytest.mark.once
def test_an_endless_line_is_refused(write):
    with pytest.raises(ValueError, match="line 2: longer than"):
        read_conll(write("a A\n" + "b" * (2**24 + 1)))


@pytest.mark.compiled
def test_any_text_reads_as_on_the_reference(write):
    def outcome():
        try:
            return read_conll(path, label=None)
        except ValueError as error:
            return str(error)

    random, n_read = np.random.default_rng(0), 0
    parts = [
        "a b\n",
        "é\tc\n",
        "\n",
        " ",
        "\t",
        "#",
        "# a = b\n",
        "-DOCSTART-",
        "x",
        " \tc\n",
        "\tc\n",
        "a\t\tc\n",
        "# a\tb\tc\n",
        *CONLLU.splitlines(True)[3:7],
    ]
    for _ in range(600):
        path = write("".join(random.choice(parts, random.integers(6))))
        assert outcome() == on_reference(outcome)
        n_read += not isinstance(outcome(), str)
    assert 100 < n_read < 500


@pytest.mark.once
def test_a_quotation_mark_is_a_common_token_and_a_common_tag(write):
    assert read_conll(write('"\t"\n"I"\tO\n')) == ([[('"',), ('"I"',)]], [['"', "O"]])


@pytest.mark.parametrize("space", [" ", "\u3000"])
def test_a_space_between_tabs_is_a_token(space, write):
    assert read_conll(write(f"甲\tB-X\n{space}\tO\n乙\tO")) == ([[("甲",), (space,), ("乙",)]], [["B-X", "O", "O"]])
    assert read_conll(write(f"{space}\tO\n乙\tB-X\n")) == ([[(space,), ("乙",)]], [["O", "B-X"]])


def test_a_comment_with_tabs_is_skipped_or_named(write):
    assert read_conll(write("# text = a\tb\n# id 7\tdomain=train\n" + TABBED)) == (X, Y)
    with pytest.raises(ValueError, match=r"line 2: .*looks like a comment"):
        read_conll(write(TABBED.replace("runs", "#note\tthis\nruns")))


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_a_hash_that_is_its_own_tag_stays_a_token(separator, write):
    assert read_conll(write("# # I-NP\n5 CD I-NP\n".replace(" ", separator)))[0] == [[("#", "#"), ("5", "CD")]]


@pytest.mark.parametrize("clean", [CLEAN, TABBED, "\n" + CLEAN], ids=["spaces", "tabs", "apart"])
def test_a_title_is_blamed_and_not_the_first_good_row(clean, write):
    with pytest.raises(ValueError, match=r"line 1: most rows have 3 columns.*'Corpus'. If it is a title"):
        read_conll(write("Corpus\n" + clean))


def test_a_header(write):
    path = write("TOKEN\tNE-COARSE-LIT\nZib\tB-pers\nflurns\tO")
    expected = ([[("Zib",), ("flurns",)]], [["B-pers", "O"]])
    assert read_conll(path, header=True) == expected
    assert read_conll(path, header=True, columns=["TOKEN"], label="NE-COARSE-LIT") == expected
    assert read_conll(path) == expected
    assert len(read_conll(path, header=False)[0][0]) == 3


@pytest.mark.parametrize("block_bytes", [3, 1000])
def test_a_column_that_numbers_the_sequences(block_bytes, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    rows = [f"{n} {' '.join(token)} {label}\n" for n in (0, 1) for token, label in zip(X[n], Y[n], strict=True)]
    assert read_conll(write("".join(rows)), group=0) == (X, Y)


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("#FORMAT=WebAnno TSV 3.3\n\n#Text=Zib\n1-1\t0-3\tZib\tPER\t", "WebAnno"),
        ('{"tokens": ["Zib"], "tags": ["B-PER"]}\n', "JSON"),
        ('[\n  {"text": "Zib"}\n]\n', "JSON"),
        ('<?xml version="1.0"?>\n<doc/>\n', "XML"),
        ("T1\tPER 0 3\tZib\n", "brat"),
        ("12|t|Zib flurns\n", "PubTator"),
        ("Zib|B-PER flurns|O\n", "a sentence on each line"),
        (b"PK\x03\x04\x14\x00\x06\x00\xff", "a spreadsheet"),
        (gzip.compress(CLEAN.encode()), "compressed with gzip"),
    ],
    ids=lambda text: repr(text[:12]) if isinstance(text, str) else "bytes",
)
def test_another_kind_of_file_is_refused_by_name(text, kind, write):
    with pytest.raises(ValueError, match=rf"data\.txt is not (a column file|text): it looks like {kind}"):
        read_conll(write(text))


def test_keys_of_misc_and_feats(write):
    path = write(NAMED_CONLLU, "data.conllu")
    assert read_conll(path, label="misc.name")[1] == [["O", "B-PER", "I-PER", "O"]]
    tokens, labels = read_conll(path, columns=["form", "feats.Case"], label="feats.Number")
    assert (tokens[0][:2], labels) == ([("Hi", "_"), ("Zib", "Nom")], [["_", "Sing", "Sing", "_"]])
    with pytest.raises(ValueError, match=r"each whole cell of MISC.*misc\.name"):
        read_conll(path, label="misc")
    assert read_conll(path, label="misc", verbatim=True)[1][0][2] == "SpaceAfter=No|name=I-PER"
    with pytest.raises(ValueError, match="no token has the key 'Name' in MISC"):
        read_conll(path, label="misc.Name")


@pytest.mark.parametrize(("field", "value"), [("upos", "PART"), ("xpos", "RB"), ("deprel", "advmod")])
def test_an_underscore_is_no_label_where_every_token_has_one(field, value, write):
    path = write(CONLLU.replace(f"\t{value}\t", "\t_\t"))
    assert read_conll(path, label=field)[1][0][1] is None
    assert read_conll(path, label=field, verbatim=True)[1][0][1] == "_"


@pytest.mark.once
def test_a_nul_is_named(write):
    with pytest.raises(InputError, match="NUL") as caught:
        read_conll(path := write("a A\nb\0 B\n"))
    assert (caught.value.path, caught.value.line) == (str(path), 2)
