"""Annotations that are not JSON: tables of texts, brat's folders, spaCy's corpora, and column files."""

import csv
import io
import json

import pytest

from fastcrf import InputError, read_annotations, read_conll
from fastcrf._data import text_file

TEXTS = [' Zib, "the elder",\r\n\r\nwent to Old Quor', "none at all"]
SPANS = [[(1, 4, "PER"), (30, 38, "LOC")], []]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def covered(annotations):
    return [[(text[start:end], label) for start, end, label in spans] for text, spans in zip(*annotations, strict=True)]


REGIONS = json.dumps([{"start": a, "end": b, "text": TEXTS[0][a:b], "labels": [label]} for a, b, label in SPANS[0]])
TABLES = {
    "Label Studio": [
        ["annotation_id", "id", "label", "text"],
        [1, 1, REGIONS, TEXTS[0]],
        [2, 2, "", TEXTS[1]],
        ["", 3, "", "undone"],
    ],
    "Label Studio, cut down": [["id", "label", "text"], [1, REGIONS, TEXTS[0]], [2, "[]", TEXTS[1]]],
    "pandas": [["", "text", "entities"], *zip([0, 1], TEXTS, SPANS, strict=True)],
    "spaCy's dicts": [
        ["Satz", "Markierungen"],
        *((text, {"entities": row}) for text, row in zip(TEXTS, SPANS, strict=True)),
    ],
    "no header": list(zip(TEXTS, map(json.dumps, SPANS), strict=True)),
    "a span in each row": [
        ["text", "start", "end", "label"],
        *([TEXTS[0], *span] for span in SPANS[0]),
        [TEXTS[1], "", "", ""],
    ],
    "a span in each row, in another order": [
        ["Text", "Start", "End", "Label"],
        [TEXTS[0], *SPANS[0][0]],
        [TEXTS[1], "", "", ""],
        [TEXTS[0], *SPANS[0][1]],
    ],
}


@pytest.mark.parametrize("block_bytes", [9, 1000])
@pytest.mark.parametrize(
    "dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": csv.QUOTE_NONNUMERIC}], ids=str
)
@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_texts(table, dialect, block_bytes, write, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
    path = write(saved(TABLES[table], **dialect), "export.csv")
    assert read_annotations(path) == (TEXTS, SPANS)
    with pytest.raises(InputError, match="read_annotations"):
        read_conll(path)


def test_a_text_may_be_longer_than_the_csv_module_allows(write):
    text, limit = "Zib went.\n" * 40_000, csv.field_size_limit()
    assert read_annotations(write(saved([["text", "label"], [text, '[[0, 3, "PER"]]']]))) == ([text], [[(0, 3, "PER")]])
    assert csv.field_size_limit() == limit


def test_a_cell_is_never_run(write, tmp_path):
    cell = f"[(0, 3, open({str(tmp_path / 'made')!r}, 'w').name)]"
    with pytest.raises(InputError, match=r"line 2: .* is neither JSON"):
        read_annotations(write(saved([["text", "label"], ["Zib went", cell]])))
    assert not (tmp_path / "made").exists()


BRAT = "T1\tPER 0 3\tZib\nR1\tIn Arg1:T1 Arg2:T2\nT2\tLOC 12 15;16 20\tOld Quor\n"
BRAT += "#1\tAnnotatorNotes T1\tsure\n*\tEquiv T1 T2\n"


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("Zib went to\nOld\nQuor", BRAT),
        ("Zib went to\r\nOld\r\nQuor", BRAT.replace("12 15;16 20", "13 16;18 22").replace("\n", "\r\n")),
        ("Zib went to\r\nOld Quor", BRAT.replace("12 15;16 20", "12 20")),
        ("\ufeffZib went to Old Quor", BRAT.replace("0 3", "1 4").replace("12 15;16 20", "13 21")),
    ],
    ids=["LF", "CRLF", "CRLF after annotating", "a mark"],
)
def test_a_folder_of_brat(text, spans, write, tmp_path):
    (tmp_path / "more").mkdir()
    for name, content in {
        "a.txt": text,
        "a.ann": spans,
        "more/b.txt": "none",
        "more/b.ann": "",
        "c.txt": "undone",
    }.items():
        write(content, name)
    first, second = covered(read_annotations(tmp_path))
    assert ([(words.split(), label) for words, label in first], second) == (
        [(["Zib"], "PER"), (["Old", "Quor"], "LOC")],
        [],
    )


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ("T1\tX 0 3;9 11\tZib to", "line 1: .*'.went.' between"),
        ("T1\tX 0 3\tMok", "should be 'Mok'"),
        ("T1\tX", "not a span"),
    ],
)
def test_a_bad_file_of_brat(spans, message, write, tmp_path):
    for name, content in {"a.txt": "Zib went to", "a.ann": spans, "b.txt": "none", "b.ann": ""}.items():
        write(content, name)
    with pytest.raises(InputError, match=rf"a\.ann.*{message}"):
        read_annotations(tmp_path)
    with pytest.warns(UserWarning, match="skipped 1"):
        assert read_annotations(tmp_path, errors="skip") == (["none"], [[]])


def test_a_corpus_of_spacy(tmp_path, write):
    import spacy
    from spacy.tokens import DocBin

    marked, empty, undone, grouped, partial = map(spacy.blank("en"), ["🌱 Zib went", "none", "undone", "to Mok", "a b"])
    marked.ents = [marked.char_span(2, 5, "PER")]
    empty.ents = []
    grouped.spans["sc"] = [grouped.char_span(3, 6, "LOC")]
    partial.set_ents([partial.char_span(0, 1, "X")], default="missing")
    DocBin(docs=[marked, empty, undone, grouped]).to_disk(path := tmp_path / "train.spacy")
    assert read_annotations(path) == (["🌱 Zib went", "none", "to Mok"], [[(2, 5, "PER")], [], [(3, 6, "LOC")]])
    DocBin(docs=[marked, partial]).to_disk(path)
    with pytest.raises(InputError, match=r"record 2: .*missing"):
        read_annotations(path)
    with pytest.raises(InputError, match="not a whole DocBin"):
        read_annotations(write(path.read_bytes()[:-9], "cut.spacy"))


SENTENCES = ["Zib\tI-PER\nwent\tO\n\n", "Old\tI-LOC\nQuor\tI-LOC\nMok\tB-LOC\n\n", "no\tO\n\n"]


@pytest.mark.parametrize("block_bytes", [9, 1000])
@pytest.mark.parametrize(
    "marks",
    [
        ["-DOCSTART-\tO\n\n", "", "-DOCSTART-\n"],
        ["", "", "-DOCSTART- O\n\n"],
        ["# newdoc id = a\n", "# newpar\n", "# newdoc\n"],
    ],
)
def test_a_column_files_documents_are_texts(marks, block_bytes, write, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
    found = read_annotations(write("".join(mark + sentence for mark, sentence in zip(marks, SENTENCES, strict=True))))
    assert found[0] == ["Zib went\nOld Quor Mok", "no"]
    assert covered(found) == [[("Zib", "PER"), ("Old Quor", "LOC"), ("Mok", "LOC")], []]


def test_without_documents_each_sentence_is_a_text(write):
    assert read_annotations(write("".join(SENTENCES)))[0] == ["Zib went", "Old Quor Mok", "no"]
    assert covered(read_annotations(write("Old LOC\nQuor LOC\nis O\n"))) == [[("Old Quor", "LOC")]]
    with pytest.raises(InputError, match="spell no spans"):
        read_annotations(write("Zib NOUN\nwent VERB\n"))


def test_several_label_columns_give_nested_spans(write):
    path = write("Bank\tB-ORG\tO\nBonn\tI-ORG\tB-LOC\n\nGraz\tB-LOC\tO")
    assert covered(read_annotations(path)) == [[("Bank Bonn", "ORG"), ("Bonn", "LOC")], [("Graz", "LOC")]]
    assert covered(read_annotations(path, label_key=2)) == [[("Bonn", "LOC")], []]
    assert covered(read_annotations(write("EU NNP B-NP B-ORG\nbans VBZ B-VP O\n"))) == [[("EU", "ORG")]]


@pytest.mark.parametrize(("path", "n_texts"), [("wikigold/wikigold.conll.txt", 145), ("germeval/dev.tsv.gz", 2200)])
def test_a_corpus_has_the_spans_that_seqeval_finds(path, n_texts, corpora):
    from seqeval.metrics.sequence_labeling import get_entities

    expected = set()
    for label in [1, 2][: 1 + ("germeval" in path)]:
        for tokens, labels in zip(*read_conll(corpora / path, columns=[0], label=label), strict=True):
            expected |= {(" ".join(word for (word,) in tokens[a : b + 1]), kind) for kind, a, b in get_entities(labels)}
    found = covered(read_annotations(corpora / path))
    assert (len(found), {span for row in found for span in row}) == (n_texts, expected)


@pytest.mark.parametrize(("text_key", "text"), [(None, "Zib went home"), (0, "Zib went home"), (1, "Zib ging heim")])
def test_columns_of_one_name_stay_apart(text_key, text, write):
    rows = [["text", "text", "label"], ["Zib went home", "Zib ging heim", '[[0, 3, "PER"]]']]
    assert read_annotations(write(saved(rows), "t.csv"), text_key=text_key) == ([text], [[(0, 3, "PER")]])


def test_unknown_labels_become_unknown_stretches(tmp_path):
    (path := tmp_path / "a.conll").write_text("Ana B-PER\nmet ?\nBo ?\nLi I-PER\nin O\nGraz B-LOC\n")
    spans = [(0, 3, "PER"), (4, 13, None), (17, 21, "LOC")]
    assert read_annotations(path, unknown="?") == (["Ana met Bo Li in Graz"], [spans])


def test_spans_may_overlap_or_be_unknown(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a b c", "label": [[0, 3, null], [2, 5, "Y"], [0, 3, "X"]]}')
    assert read_annotations(path)[1] == [[(0, 3, None), (0, 3, "X"), (2, 5, "Y")]]
