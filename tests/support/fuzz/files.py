"""Damages a sample of each kind of file that we read."""

import gzip
import io
import json
import random
import re
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

import fastcrf
from fastcrf._core.strings import Strings
from fastcrf._data.crfsuite import read_instances
from fastcrf._data.text_file import TextFile
from fastcrf._data.words.lexicon_file import read_lexicon
from fastcrf._distilling.cache import AnswerCache
from fastcrf._kernels.contract.text import TOKEN_KINDS
from fastcrf._loading import from_bytes
from fastcrf._model.formats import container
from fastcrf.graph import Graph, GraphModel, read_evidence, read_uai

from ..paths import SAMPLES
from ..synthetic import on_reference
from ..texts import AWKWARD
from . import outcome

CRFPP = b"""version: 100\ncost-factor: 1\nmaxid: 12\nxsize: 1\n\nN\nV\n\nU:%x[0,0]\nB\nB:%x[0,0]\n
4 B\n8 B:b\n0 U:a\n2 U:b\n\n1\n0\n0\n0.5\n0\n-2\n0.25\n0\n0\n4\n0\n0\n"""
WAPITI = b"""#mdl#2#5\n#rdr#2/0/0\n1:b,\n14:*:%m[0,0,"\\l"],\n#qrk#2\n1:N,\n1:V,\n#qrk#3\n3:*:a,\n1:b,\n3:*:b,
0=0x1p+0\n7=-0x1p+1\n8=0x1p-2\n11=0x1p-1\n13=0x1p+2\n"""
TEXT_MODELS = {"crf++": CRFPP, "wapiti": WAPITI}
NUMBERS = [0, 1, 2, 12, 255, 8193, 2**16, 2**31 - 1, 2**31, 2**32 - 1]
WORDS = [b"-1", b"nan", b"inf", b"1e999", b"9" * 30, b"0x1p+9999", b"", b"\xff", b"\n\n", b"%x[99999999,0]"]
WORDS += [b"\0", b"\r", b"\t", b"\xef\xbb\xbf", "²٣".encode(), b"(" * 500, b"-" * 3000, b"1" * 5000, b"[", b"null"]
TEMPLATES = rb"""names: word pos
# A comment
bias
suffix(lower(word[-1]), 3) & pos[0]
edge(match(word[1], r"^\d{2}[a-c]+$"))
member(shape(word[0]), "towns")
"""
MACROS = b"U00:%x[-1,0]/%x[0,1]\nB\nB01:%x[1,1]\n"
PATTERNS = rb"""u:%X[@1,0]/%t[0,1,"^\u*.?$"] # 1""" + b'\n*:%m[-1,0,"..$"]\n'
COLUMNS = "-DOCSTART- x O\n\n# id = 1\na 1 B-X\né 2 I-X\n\n# 3 O\n".encode()
CONLLU = b"# text = a\n1-2\tab" + b"\t_" * 8 + b"\n" + b"1\ta\ta\tN\t_\t_\t0\troot\t_\t_\n" * 2 + b"\n"
SHEET = b'n,word,tag\n1,a,B-X\n,",",O\n2,"""",O\n2,"b\nc",O\n'
LISTS = b"""id\ttokens\ttags\n1\t['a', "b'"]\t['B-X' 'O']\n2\t["c"]\t["O"]\n"""
TEXT_TABLE = (
    b"""id,text,label\n1,"a b\nc","[(0, 1, 'X')]"\n2,d e,"[{""start"": 0, ""end"": 1, ""labels"": [""X""]}]"\n"""
)
ATTRIBUTES = b"@weight:2\nA\ta:0.5\tb\\:c\nB\td:1e3\n\nA\ta\n"
ANNOTATIONS = """{"text": "Zoë 🌱 met Bo", "label": [[0, 3, "A"], [10, 12, "B"]]}
["a b", {"entities": [[2, 3, "A"]]}]
{"text": "c", "spans": [{"start": 0, "end": 1, "label": "A"}], "tokens": [{"start": 0, "end": 1, "text": "c"}]}
{"data": {"t": "d"}, "annotations": [{"result": [{"value": {"start": 0, "end": 1, "text": "d", "labels": ["A"]}}]}]}
{"id": 1, "annotation_id": 1, "text": "e", "tag": [{"start": 0, "end": 1, "text": "e", "labels": ["A"]}]}
{"content": "f", "annotation": [{"label": ["A"], "points": [{"start": 0, "end": 0, "text": "f"}]}]}
{"tokenized_text": ["g", "h"], "ner": [[1, 1, "A"]], "_input_hash": 1}
""".encode()
ANSWERS = b"""{"teacher": "t", "text": "a b", "spans": [{"start": 0, "end": 1, "label": "A", "probability": 0.5}]}
{"teacher": "t", "text": "c", "spans": [[0, 1, null]], "seconds": 0.25}
"""
DOCUMENT = "Then doctor Zoë spoke. He left Zoë Academy later.\n\nPay USD25 to Prof. Li"
MODEL_PARTS = {"fields", "weights", "text", "state_keys", "state_starts", "pieces_0_offsets", "cue_scores"}
MODEL_PARTS |= {f"inner_0/{name}" for name in ("weights", "text", "state_keys")}
UAI = b"MARKOV\n3\n2 3 1\n3\n1 0\n2 0 1\n2 2 0\n\n2\n0.25 0.75\n6\n0.5 0.5 0\n0.1 0.2 0.7\n2\n1e3 2\n"


def samples():
    model = fastcrf.CRF("attributes").fit([[["a"], ["b", "c"], ["a", "d"]]], [["N", "V", "A"]]).model_
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"), format="crfsuite")
        return TEXT_MODELS | {"crfsuite": path.read_bytes(), "fastcrf": model._pipeline.to_bytes()}


def damaged(original, draw):
    data, filled = bytearray(original), np.flatnonzero(np.frombuffer(original, np.uint8))
    for _ in range(draw.choice([1, 1, 2, 5])):
        at, kind = int(draw.choice(filled[: draw.choice([60, 400, None])])), draw.randrange(6)
        if kind == 0:
            data[at : at + 1] = draw.randbytes(1)
        elif kind == 1:
            data[at : at + 4] = draw.choice(NUMBERS).to_bytes(4, "little")
        elif kind == 2 and (digits := re.search(rb"\d+", data[at:])):
            data[at + digits.start() : at + digits.end()] = draw.choice([*WORDS, *(b"%d" % n for n in NUMBERS)])
        elif kind == 3:
            del data[at : at + draw.choice([1, 8, 100])]
        elif kind == 4:
            data[at:at] = draw.choice(WORDS)
        else:
            data[at:at] = original[(start := draw.randrange(len(original))) : start + draw.choice([1, 8, 100])]
    return bytes(data)


def use_model(path):
    model = fastcrf.load(path)
    if isinstance(model, GraphModel):
        x = Graph(np.ones((3, len(model.node_weights))))
    else:
        encoder = model._pipeline.scorer.features.encoder
        width = getattr(encoder, "n_columns", None)
        x = (
            np.ones((3, encoder.width))
            if encoder.kind == "numeric"
            else [(w,) * width if width else [w] for w in "abc"]
        )
        if blocks := {key: np.ones(size) for key, size in encoder.block_sizes().items()}:
            x = [blocks | {w: 1} for w in "abc"]
    assert len(model.predict([x])[0]) == 3
    assert np.allclose(model.predict_marginals([x])[0].sum(axis=1), 1, atol=1e-4)
    if getattr(model, "tokenizer", None):
        use_on_text(model)


def use_on_text(model):
    for threshold in (None, 0.01):
        entities = model.extract(DOCUMENT, threshold=threshold)
        assert all(DOCUMENT[each.start : each.end] == each.text and 0 <= each.probability <= 1 for each in entities)
    assert 0 <= model.predict_confidence([DOCUMENT])[0] <= 1
    assert len(model.explain(DOCUMENT)) == len(model.tokenizer.offsets(DOCUMENT))


def use_part(arrays, name, path):
    """The file is one array of a model, which gets a right checksum, so that the damage reaches the later checks."""
    data, dtype = path.read_bytes(), arrays[name].dtype
    part = np.frombuffer(data, dtype, len(data) // dtype.itemsize).reshape(-1, *arrays[name].shape[1:])
    changed = {key: array for key, array in (arrays | {name: part}).items() if key != "checksum"}
    safetensors.numpy.save_file(changed | {"checksum": np.uint32([container._checksum(changed)])}, path)
    use_model(path)


def use_known_words(arrays, path):
    """Any bytes are a list of words, and none changes an answer."""
    X = [["Ana", "met", "York", "", "new"]]
    use_part(arrays, "known_words_0", path)
    expected = from_bytes(safetensors.numpy.save(arrays), "the sample").predict_marginals(X)
    assert np.array_equal(fastcrf.load(path).predict_marginals(X), expected)


def use_templates(path):
    def names():
        return set(fastcrf.CRF(templates).objective([[("Ab", "1"), ("é", ""), ("12c", "x")]], [["A", "B", "A"]]).names)

    lexicons = {"towns": ["Xx"]} if b"towns" in path.read_bytes() else None
    templates = fastcrf.Templates.from_file(path, lexicons=lexicons)
    assert names() == on_reference(names)


def use_columns(path):
    X, y = fastcrf.read_conll(path)
    assert (X, y) == on_reference(lambda: fastcrf.read_conll(path))
    assert list(map(len, X)) == list(map(len, y))


def use_sheet(path):
    X, y = fastcrf.read_conll(path, sep=",", header=True, group=0)
    assert list(map(len, X)) == list(map(len, y))


def use_table(path):
    """With no options, so that the layout is worked out."""
    X, y = fastcrf.read_conll(path)
    assert list(map(len, X)) == list(map(len, y))


def use_brat(path):
    path.with_suffix(".txt").write_text("Zoë met\nBo Li", encoding="utf-8")
    use_annotations(path.replace(path.with_suffix(".ann")))


def use_gzip(path):
    use_columns(path.replace(path.with_suffix(".gz")))


def use_attributes(path):
    for example in read_instances(TextFile(io.BytesIO(path.read_bytes()), path.name, "utf-8"), True):
        assert len(example[0]) == len(example[1])


def use_annotations(path):
    for text, spans in zip(*fastcrf.read_annotations(path), strict=True):
        assert all(0 <= start < end <= len(text) for start, end, _ in spans)
        assert all(type(label) is str or (label is None and b"null" in path.read_bytes()) for *_, label in spans)


def use_annotation_parts(path):
    """Few damaged bytes are still JSON, so they only seed the choice of a part to spoil."""
    draw, records = random.Random(path.read_bytes()), list(map(json.loads, ANNOTATIONS.splitlines()))

    def spoiled(part):
        if not isinstance(part, list | dict) or draw.random() < 0.15:
            return draw.choice([None, True, -1, 2, 0.5, "", "a", [], {}, [[]], ["a"], [{}], {"a": 1}, [None]])
        key = draw.choice(list(part) if isinstance(part, dict) else range(len(part)))
        part[key] = spoiled(part[key])
        return part

    path.write_text(json.dumps(records if path.read_bytes() == ANNOTATIONS else spoiled(records)))
    use_annotations(path)


def use_text(path):
    """Bytes that are no UTF-8 never reach a tokenizer. Even so, they must not lead it astray."""
    texts = Strings.of(path.read_bytes().split(b"\n"))
    for tokenizer in map(fastcrf.Tokenizer, TOKEN_KINDS):
        if fastcrf.backend() != "reference":
            places = tokenizer._split(texts, 0).places.ravel()
            assert (np.diff(places, prepend=0, append=len(texts.data)) >= 0).all()
        text = path.read_bytes().decode()
        assert tokenizer.offsets(text) == on_reference(partial(tokenizer.offsets, text))


def use_answers(path):
    with path.open("a+b") as file:
        (cache := AnswerCache(file, "t")).read(path.name)
    assert all(0 <= e.start < e.end <= len(text) for text, answer in cache.answers.items() for e in answer.entities)


def use_uai(path):
    graph = read_uai(path)
    if graph.cardinalities.sum() < 10**6:
        assert all(abs(marginal.sum() - 1) < 1e-6 for marginal in graph.infer().marginals)


def use_evidence(path):
    assert all(state >= 0 for state in read_evidence(path).values())


def targets():
    """For each name, a good file and what to do with a damaged one."""
    found = {name: (data, use_model) for name, data in samples().items()}
    for path in sorted(SAMPLES.glob("*.crf")):
        arrays = safetensors.numpy.load_file(path)
        if arrays["fastcrf_format"] < container.FORMAT_VERSION and "graph" not in path.name:
            continue
        for name in sorted(MODEL_PARTS & arrays.keys()):
            found[f"{path.stem} {name}"] = arrays[name].tobytes(), partial(use_part, arrays, name)
        if "known_words_0" in arrays:
            found[f"{path.stem} known words"] = arrays["known_words_0"].tobytes(), partial(use_known_words, arrays)
    return found | {
        "templates": (TEMPLATES, use_templates),
        "crf++ templates": (MACROS, use_templates),
        "wapiti templates": (PATTERNS, use_templates),
        "columns": (COLUMNS, use_columns),
        "conllu": (CONLLU, use_columns),
        "sheet": (SHEET, use_sheet),
        "sheet with no options": (b"A title,,\n" + SHEET, use_table),
        "lists": (LISTS, use_table),
        "table of texts": (TEXT_TABLE, use_annotations),
        "documents": (COLUMNS, use_annotations),
        "brat": ("T1\tA 0 3\tZoë\nR1\tB Arg1:T1 Arg2:T2\nT2\tB 4 7;8 10\tmet Bo\n".encode(), use_brat),
        "lexicon": (b'name,type\na b,X\n"c, d",Y\n', read_lexicon),
        "binary vectors": (b"2 1\na \0\0\x80?\nb \0\0\0@\n", fastcrf.Vectors.load),
        "gzip": (gzip.compress(COLUMNS, mtime=0), use_gzip),
        "attributes": (ATTRIBUTES, use_attributes),
        "annotations": (ANNOTATIONS, use_annotations),
        "annotation parts": (ANNOTATIONS, use_annotation_parts),
        "text": ("".join(AWKWARD).encode(), use_text),
        "word vectors": (b"3 2\na 1 -2.5\nb c 1e-3 0\nd 4 5\n", fastcrf.Vectors.load),
        "teacher's answers": (ANSWERS, use_answers),
        "uai": (UAI, use_uai),
        "evidence": (b"2\n0 1\n12 3\n", use_evidence),
    }


def fuzz(original, use, n_rounds, seed, before_each=lambda: None):
    draw, outcomes = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="error"):
        (path := Path(folder, "file")).write_bytes(original)
        use(path)
        for _ in range(n_rounds):
            path.write_bytes(data := damaged(original, draw))
            before_each()
            outcomes[outcome(use, [path], data[:2000])] += 1
    return outcomes
