"""Tables whose layout read_conll must work out for itself."""

import csv
import io
import random

import pytest

from fastcrf import InputError, read_annotations, read_conll
from fastcrf._data import text_file

X = [[("Zib",), ("went",)], [("Mok",)]]
Y = [["B-PER", "O"], ["B-PER"]]
PANDAS = ",sentence,word,tag\n0,0,Zib,B-PER\n1,0,went,O\n2,1,Mok,B-PER\n"
PLAIN = "Zib\tB-PER\nwent\tO\n\nMok\tB-PER\n"
FORMS = {
    "pandas": PANDAS,
    "pandas, with tabs": PANDAS.replace(",", "\t"),
    "pandas, saved twice": ",Unnamed: 0,sentence,word,tag\n0,0,0,Zib,B-PER\n1,1,0,went,O\n2,2,1,Mok,B-PER\n",
    "pandas, shuffled": ",sentence,word,tag\n70,9,Zib,B-PER\n7,9,went,O\n31,4,Mok,B-PER\n",
    "pandas, with floats": "sentence,word,tag\n1.0,Zib,B-PER\n,went,O\n2.0,Mok,B-PER\n",
    "pandas, with no header": PANDAS.partition("\n")[2],
    "pandas, with no names": ",0,1,2\n0,0,Zib,B-PER\n1,0,went,O\n2,1,Mok,B-PER\n",
    "R": '"sentence" "word" "tag"\n"1" 1 "Zib" "B-PER"\n"2" 1 "went" "O"\n"3" 2 "Mok" "B-PER"\n',
    "semicolons": PANDAS.replace(",", ";"),
    "bars": PANDAS.replace(",", " | "),
    "a space after each comma": PANDAS.replace(",", ", "),
    "padded": PANDAS.replace(",", "  ,  ").replace("\n", " \n"),
    "padded and quoted": 'word , tag\n"Zib" , "B-PER"\n"went" , "O"\n\n"Mok" , "B-PER"\n',
    "a title": "Names in the news\n" + PANDAS,
    "a title in a sheet": "Names in the news,,,\n,,,\nExported,2024-05-01,,\n" + PANDAS,
    "Excel's hint": "sep=;\n" + PANDAS.replace(",", ";"),
    "remarks": "# made by hand, at last\n#v2\n" + PANDAS,
    "a remark as wide as the rows": "# made by hand, at last\nword,tag\n" + PLAIN.replace("\t", ","),
    "a remark and no header": "# made by hand\n" + PLAIN.replace("\t", " "),
    "a remark above each sentence": "#\thttp://a\t[2009]\n1\tZib\tB-PER\n2\twent\tO\n\n#\thttp://b\t[2010]\n1\tMok\tB-PER\n",
    "remarks with no equals sign": "# id 7\nZib B-PER\nwent O\n\n#doc\n# id 8\nMok B-PER\n",
    "ids as floats and as integers": "sentence,word,tag\n1,Zib,B-PER\n1.0,went,O\n2,Mok,B-PER\n",
    "a title and no header": "Names in the news\n\n" + PLAIN,
    "an empty row in a sentence": PANDAS.replace("1,0,went", ",,,\n1,0,went"),
    "an empty line in a sentence": PANDAS.replace("1,0,went", "\n1,0,went"),
    "notes": ",sentence,word,tag,notes\n0,0,Zib,B-PER,\n1,0,went,O,sure?\n2,1,Mok,B-PER,\n",
    "notes on every row": ",sentence,word,tag,why\n0,0,Zib,B-PER,a name\n1,0,went,O,a verb\n2,1,Mok,B-PER,too\n",
    "notes that were typed": "word\ttag\tnotes\nZib\tB-PER\nwent\tO\tsure?\n\nMok\tB-PER\n",
    "notes of two lines": 'word,tag,notes\nZib,B-PER,"one\ntwo, three"\nwent,O,\n\nMok,B-PER,\n',
    "another order": "tag,word,sentence,\nB-PER,Zib,0,0\nO,went,0,1\nB-PER,Mok,1,2\n",
    "another order and language": "luokka,sanake,virke\nB-PER,Zib,1\nO,went,1\nB-PER,Mok,2\n",
    "German": "Satznummer;Wortform;Markierung\n1;Zib;B-PER\n1;went;O\n2;Mok;B-PER\n",
    "Chinese": "词语\t类别\n" + PLAIN,
    "a header": "word\ttag\n" + PLAIN,
    "a header in capitals": "WORD TAG\n" + PLAIN.replace("\t", " "),
    "a header in each of two files": "word\ttag\n" + PLAIN.replace("\n\n", "\nword\ttag\n"),
    "a header in each of two sheets": "word,tag\nZib,B-PER\nwent,O\nword,tag\nMok,B-PER\n",
    "documents and sentences": "doc_id,sent_id,token,ner\n1,0,Zib,B-PER\n1,0,went,O\n2,0,Mok,B-PER\n",
    "documents and breaks": "doc_id,token,ner\na,Zib,B-PER\na,went,O\n\na,Mok,B-PER\n",
    "documents and positions": "doc_id,position,word,tag\na,1,Zib,B-PER\na,2,went,O\na,1,Mok,B-PER\n",
    "positions and an empty row": "position,word,tag\n1,Zib,B-PER\n,,\n2,went,O\n1,Mok,B-PER\n",
    "offsets": "word,start,end,tag\nZib,0,3,B-PER\nwent,4,8,O\n\nMok,0,3,B-PER\n",
    "positions and no breaks": "1\tZib\tB-PER\n2\twent\tO\n1\tMok\tB-PER\n",
    "placeholders": "1\tZib\tB-PER\t-\tann1\n2\twent\tO\t-\t-\n\n1\tMok\tB-PER\t-\t-\n",
    "all quoted": '"Zib"\t"B-PER"\n"went"\t"O"\n\n"Mok"\t"B-PER"\n',
    "padded labels": 'Zib," B-PER "\nwent,O\xa0\n\nMok,B-PER\n',
    "lists of Python": """tokens,tags\n"['Zib', 'went']","['B-PER', 'O']"\n['Mok'],['B-PER']\n""",
    "lists of NumPy": """id,tokens,ner_tags\n0,"['Zib'\n 'went']",['B-PER' 'O']\n1,['Mok'],['B-PER']\n""",
    "lists of JSON": 'text\ttokens\ttags\nZib went\t["Zib","went"]\t["B-PER","O"]\nMok\t["Mok"]\t["B-PER"]\n',
    "a sentence in a cell": "text,labels\nZib went,B-PER O\nMok,B-PER\n",
}


@pytest.mark.parametrize("block_bytes", [5, 1000])
@pytest.mark.parametrize("name", ["data.txt", "data.csv"])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_plain_file(form, name, block_bytes, write, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
    assert read_conll(write(FORMS[form], name)) == (X, Y)


@pytest.mark.both_sides
@pytest.mark.parametrize("sep", [None, "\t"])
def test_a_lone_quote_between_tabs_is_a_token(sep, write):
    found = read_conll(write('she\tO\n"\tO\nZib\tB-PER\n"\tO\n\tO\nok\tO'), sep=sep)
    assert found == ([[("she",), ('"',), ("Zib",), ('"',), ("",), ("ok",)]], [["O", "O", "B-PER", "O", "O", "O"]])


@pytest.mark.parametrize("sep", [None, "\t"])
@pytest.mark.parametrize(("written", "meant"), [('""""', '"'), ('"', '"'), ('"a, b"', "a, b"), ('5"', '5"'), ("", "")])
def test_the_first_quote_or_empty_cell_may_come_late(written, meant, sep, write, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 4000)
    found, _ = read_conll(write(PLAIN * 600 + f"\n{written}\tO\nok\tO\n{written}\tO\n"), sep=sep)
    assert (len(found), found[-1]) == (602, [(meant,), ("ok",), (meant,)])


@pytest.mark.parametrize(
    ("text", "tokens", "labels"),
    [
        ("EU NNP B-NP B-ORG\nbans VBZ B-VP O\n", [("EU", "NNP", "B-NP"), ("bans", "VBZ", "B-VP")], ["B-ORG", "O"]),
        ("it PRP B-NP O\nis VBZ B-VP O\n", [("it", "PRP", "B-NP"), ("is", "VBZ", "B-VP")], ["O", "O"]),
        ("Zib B-PER NNP\nwent O VBD\n", [("Zib", "B-PER"), ("went", "O")], ["NNP", "VBD"]),
        ("Zib B-TOWN B-LOC\nis O O\n", [("Zib", "B-TOWN"), ("is", "O")], ["B-LOC", "O"]),
        ("1990 CD B-DATE\n7 CD O\n", [("1990", "CD"), ("7", "CD")], ["B-DATE", "O"]),
        ("1 B-N\n2 I-N\n3 I-N\n", [("1",), ("2",), ("3",)], ["B-N", "I-N", "I-N"]),
        ("Zib PER\nwent _\nto _\n", [("Zib",), ("went",), ("to",)], ["PER", "_", "_"]),
        ("word NN\ntag NN\n", [("word",), ("tag",)], ["NN", "NN"]),
        ("text O\nlabel B-X\n", [("text",), ("label",)], ["O", "B-X"]),
        ("Zib Person\nwent O\nto O\n", [("Zib",), ("went",), ("to",)], ["Person", "O", "O"]),
        ("a N;SG\nb N;PL\nc V;SG\n", [("a",), ("b",), ("c",)], ["N;SG", "N;PL", "V;SG"]),
        ("今\tn,a,*\tB-X\n日\tn,b,*\tO\n", [("今", "n,a,*"), ("日", "n,b,*")], ["B-X", "O"]),
        ("o O\n0 0\nO o\n", [("o",), ("0",), ("O",)], ["O", "0", "o"]),
        ("Sana\tLuokka\nZib\tNOUN\nmeni\tVERB\n", [("Zib",), ("meni",)], ["NOUN", "VERB"]),
        ("termine,categoria\nZib,noun\nva,verb\n", [("Zib",), ("va",)], ["noun", "verb"]),
        ("voce,tipo\n" + "Zib,noun\nva,verb\n" * 10, [("Zib",), ("va",)] * 10, ["noun", "verb"] * 10),
        ("Zibs noun\nwent verb\nthe det\n", [("Zibs",), ("went",), ("the",)], ["noun", "verb", "det"]),
        ("""n,text,pos,tag\nSentence: 1,a b,"['N', 'V']","['O', 'B-X']"\n""", [("a", "N"), ("b", "V")], ["O", "B-X"]),
        ("pos,word,tag\nNNP,Zib,B-PER\nVBD,went,O\n", [("Zib", "NNP"), ("went", "VBD")], ["B-PER", "O"]),
        ("word,tag,lemma\nZib,NOUN,zib\nwent,VERB,go\n", [("Zib",), ("went",)], ["NOUN", "VERB"]),
    ],
)
def test_the_columns_that_are_taken(text, tokens, labels, write):
    assert read_conll(write(text)) == ([tokens], [labels])


def test_a_named_group_leaves_the_documents_as_they_are(write):
    path = write("doc_id,sentence_id,word,tag\na,1,Zib,B-PER\na,2,went,O\nb,2,Mok,B-PER\n")
    assert read_conll(path, group="sentence_id")[1] == [["B-PER"], ["O"], ["B-PER"]]
    assert read_annotations(path, group="sentence_id")[0] == ["Zib\nwent", "Mok"]


def test_an_index_that_starts_again_once_does_not_overrule_the_breaks(write):
    rows = ["0,Zib,B-PER", "1,went,O", "", "2,Mok,B-PER", "", "3,Zib,B-PER", "0,went,O", "", "1,Mok,B-PER"]
    assert read_conll(write("\n".join([",word,tag", *rows]))) == (X * 2, Y * 2)


def test_options_win(write):
    path = write(PANDAS)
    assert read_conll(path, columns=["sentence", "word"], label=0) == (
        [[("0", "Zib"), ("0", "went"), ("1", "Mok")]],
        [["0", "1", "2"]],
    )
    assert read_conll(path, header=False, columns=[2], label=3)[1][0][0] == "tag"
    assert read_conll(write('"a"\t"O"\n'), quoting=False) == ([[('"a"',)]], [['"O"']])
    assert read_conll(write("a,b;O\n"), sep=";") == ([[("a,b",)]], [["O"]])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('word,tag\nZib,B-PER\n"went,O\nMok,B-PER\n', 3, "quotes are not closed"),
        ('word,tag\n",O\nZib,B-PER\n",O\n', 2, "takes in the next 2 line"),
        (PLAIN.replace("Mok\tB-PER", "Mok\tI-per"), 4, "only in its spelling"),
        (PLAIN.replace("Mok\tB-PER", "Mok\tB_PER"), 4, "only in its spelling"),
        (PLAIN.replace("\tO", "\t0"), 2, "a zero"),
        (PLAIN + "is\to\n", 5, "only in its spelling"),
        (PLAIN.replace("\tO", "\t"), 2, "empty label"),
        ("word,label,chunk\nZib,NAME,B-NP\nwent,VERB,B-VP\n", None, "another is named as the labels"),
        ("Zib\n" + PLAIN, 1, "If it is a title"),
        ("""tokens,tags\n"['a', 'b']","['O', 'O']"\n"['a', 'b']",['O']\n""", 3, "not equally long"),
        ("""tokens,tags\n['a'],['O']\n['b'],['O']\n['a' ... 'b'],['O' ... 'O']\n""", 4, "cut short"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, line, cause, write):
    with pytest.raises(InputError, match=cause) as caught:
        read_conll(write(text))
    assert caught.value.line == line


WORDS = [
    "the",
    "Zib",
    "went",
    "1990",
    "3,5",
    "New York",
    "n't",
    "字",
    "é",
    ",",
    ";",
    '"',
    'say "hi"',
    "#",
    "|",
    "-",
    "NA",
]
LABEL_SETS = [["O", "O", "B-PER", "I-PER", "B-LOC"], ["NOUN", "VERB", "DET", "PUNCT"]]
HEADERS = [
    ("sentence", "word", "pos", "tag"),
    ("Satz", "Wort", "Wortart", "Etikett"),
    ("Sentence #", "Word", "POS", "Tag"),
]


def random_table(draw):
    """A table's text, and the X and y that it stands for."""
    labels, has_feature = draw.choice(LABEL_SETS), draw.random() < 0.3
    sep, quoting = draw.choice(",;\t|"), draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    header, has_ids, has_index = (draw.random() < share for share in (0.7, 0.5, 0.4))
    X = [
        [(draw.choice(WORDS), draw.choice(["nn", "vb"]))[: 1 + has_feature] for _ in range(draw.randint(2, 9))]
        for _ in range(draw.randint(3, 12))
    ]
    y = [[draw.choice(labels) for _ in tokens] for tokens in X]
    order = [0] * has_ids + [1] + [2] * has_feature + [3]
    if header and not has_feature:
        draw.shuffle(order)
    rows = [[""] * has_index + [draw.choice(HEADERS[:1] if has_ids else HEADERS)[k] for k in order]] * header
    n_rows = 0
    for number, (tokens, own) in enumerate(zip(X, y, strict=True), 1):
        for token, label in zip(tokens, own, strict=True):
            rows.append([n_rows] * has_index + [(number, token[0], token[-1], label)[k] for k in order])
            n_rows += 1
        rows += [] if has_ids and number % 2 else [[]]
    text = io.StringIO()
    text.write(
        draw.choice(["", "\ufeff"]) + (draw.choice(["", "My corpus\n", "# exported today\n\n"]) if header else "")
    )
    csv.writer(text, delimiter=sep, quoting=quoting, lineterminator=draw.choice(["\n", "\r\n"])).writerows(rows)
    return text.getvalue(), (X, y)


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_in_ordinary_dialects_read_back(seed, write, monkeypatch):
    draw = random.Random(seed)
    for _ in range(100):
        monkeypatch.setattr(text_file, "BLOCK_BYTES", draw.choice([50, 10_000]))
        text, expected = random_table(draw)
        assert read_conll(write(text, draw.choice(["data.txt", "data.csv"]))) == expected, text
