"""Tables of word vectors."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.arrays import Array
from .._core.checks import as_array, as_strings
from .._core.contents import Contents, string_arrays
from .._core.limits import MAX_VALUE
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_count
from .._core.strings import Strings, decode_text, encode_text
from .._kernels.contract.text import WORD_START, Entries, Pieces

NORMAL_FORMS = ("nfc", "nfkc")
FUNCTIONS = ("lower", "unaccented", *NORMAL_FORMS)  # that a table may apply to every word first
USUAL_DIM = 192  # docs/vectors.md says how these two were chosen
USUAL_LENGTH = 2.0
SLICE_ROWS = 1 << 13
MAX_ELEMENTS = 1 << 16  # of all the vectors of one token


class Vocabulary(NamedTuple):
    """A vocabulary is all that a model keeps of a table."""

    pieces: Pieces
    functions: tuple[str, ...]
    dim: int
    digest: str  # of the whole table


def principal_components(rows: Array, dim: int) -> Array:
    """Project the centred rows on the `dim` directions in which they vary most."""
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    slices = [slice(first, first + SLICE_ROWS) for first in range(0, len(rows), SLICE_ROWS)]
    scatter = np.zeros((rows.shape[1],) * 2)
    for part in slices:
        centred = rows[part] - mean
        scatter += centred.T @ centred
    directions = np.linalg.eigh(scatter)[1][:, ::-1][:, :dim].astype(np.float32)
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(dim)])  # or LAPACK would choose
    return np.concatenate([(rows[part] - mean) @ directions for part in slices])


@pickled_in("fastcrf")
class Vectors(Versioned):
    """A table with a vector of numbers for each word, for the template `vector(cell, "name")`.

    Words that are used alike have like vectors, so a model learns something of the words that it has not seen. The
    model keeps their scores, and not this table.

    Parameters
    ----------
    words : iterable of str
        All different. Any other word has a vector of zeros.
    array : array-like of shape (n_words, dim)
        A row for each word. They are used as they are, and suit the default penalty if their lengths are from 1 to 5.

    Examples
    --------
    >>> from fastcrf import CRF, Templates, Vectors
    >>> table = Vectors(["Lyon", "Graz", "soon"], [[2, 0], [2, 0.1], [0, 2]])
    >>> features = Templates(['vector(word[0], "mine")'], vectors={"mine": table})
    >>> CRF(features).fit([["soon"], ["Lyon"]], [["O"], ["TOWN"]]).model_.tag(["Graz"])
    ['TOWN']
    """

    _array: Array | None

    def __init__(self, words: Iterable[str], array: Any) -> None:
        listed = as_strings("words", words)
        rows = as_array(array, "array", "biuf")
        if rows.ndim != 2 or len(rows) != len(listed) or not rows.size:
            raise ValueError(
                f"array must have a row for each of the {len(listed):,} words, but its shape is {rows.shape}"
            )
        if len(set(listed)) < len(listed):
            raise ValueError(f"the word {Counter(listed).most_common(1)[0][0]!r} is listed twice")
        is_sound = (np.abs(rows.min(axis=1), dtype=float) <= MAX_VALUE) & (
            np.abs(rows.max(axis=1), dtype=float) <= MAX_VALUE
        )
        if not is_sound.all():
            raise ValueError(
                f"the vector of {listed[is_sound.argmin()]!r} has a number that is not within ±{MAX_VALUE:g}"
            )
        strings = Strings.of([WORD_START + encode_text(word) for word in listed])
        self._hold(Pieces(strings, True), (), np.array(rows, np.float32, order="C"))

    def _hold(self, pieces: Pieces, functions: tuple[str, ...], rows: Array) -> Self:
        import hashlib

        # A normal form changes no vector, so training may go on from a model whose table had none.
        changes = tuple(function for function in functions if function not in NORMAL_FORMS)
        digest = hashlib.sha256(repr((pieces.are_whole, changes, rows.shape)).encode())
        for part in (*pieces.strings, rows):
            digest.update(part.data)
        self._vocabulary = Vocabulary(pieces, functions, rows.shape[1], digest.hexdigest())
        self._array = rows
        return self

    @classmethod
    def _bare(cls, vocabulary: Vocabulary, rows: Array | None = None) -> Self:
        """Make a table from its parts. One without rows is a model's."""
        self = cls.__new__(cls)
        self._vocabulary = vocabulary
        self._array = rows
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, limit: int | None = None) -> Self:
        r"""Read a text file of word2vec, GloVe or fastText, or a file in word2vec's binary format.

        Parameters
        ----------
        path : path
            In UTF-8. A name that ends in .gz is unpacked. A word that comes twice keeps its first vector, and one
            that is only white space, or was cut inside a character, is left out.
        limit : int, default=None
            Reads only so many words. Such files begin with the commonest, and a model keeps scores for every word.

        Returns
        -------
        vectors : Vectors

        Raises
        ------
        InputError
            For any other file.

        Examples
        --------
        >>> import pathlib, fastcrf
        >>> _ = pathlib.Path("words.vec").write_text("2 3\nLyon 1 0 0.5\nsoon 0 1 0\n")
        >>> fastcrf.Vectors.load("words.vec")  # doctest: +ELLIPSIS
        <fastcrf.Vectors: 2 words of 3 numbers, ...>
        """
        from .._data.words.vector_files import read_vector_file

        return cls(*read_vector_file(path, None if limit is None else check_count("limit", limit)))

    @classmethod
    def from_pretrained(cls, name_or_folder: str | os.PathLike[str], *, dim: int | None = None) -> Self:
        """Take the input embeddings of a Hugging Face model, such as "FacebookAI/roberta-base". It needs no torch.

        They are vectors of pieces of words. A word is cut into the longest pieces from left to right, and gets the mean
        of their vectors. A model that is trained with them falls under the pretrained model's licence.

        Parameters
        ----------
        name_or_folder : str or path
            A folder with tokenizer.json and weights in safetensors, also of model2vec or of a static model of
            sentence-transformers. Or a name on the hub, which needs the extra `vectors`, and downloads the model once.
        dim : int, default=None
            The vectors are reduced to so many principal components, and scaled to one length. None is at most 192.

        Returns
        -------
        vectors : Vectors

        Raises
        ------
        ValueError
            If there is no such model, or its tokenizer is not WordPiece, byte-level BPE or SentencePiece.
        """
        from .._data.words.pretrained import read_embeddings

        if dim is not None:
            check_count("dim", dim)
        pieces, functions, rows = read_embeddings(name_or_folder)
        if dim is not None:
            check_count("dim", dim, highest=rows.shape[1])
        rows = principal_components(rows, dim or min(rows.shape[1], USUAL_DIM))
        rows *= USUAL_LENGTH / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)
        return cls.__new__(cls)._hold(Pieces(Strings.of(pieces), False), functions, rows)

    def _table(self) -> Array:
        if self._array is None:
            raise ValueError("a model keeps no vectors, so its templates cannot train another")
        return self._array

    def _pool(self, pieces: Entries) -> Array:
        """Give each word the mean of its pieces' vectors."""
        from scipy.sparse import csr_array

        table = self._table()
        return csr_array((pieces.values, pieces.ids, pieces.offsets), (len(pieces.offsets) - 1, len(table))) @ table

    @cached_property
    def _has_capitals(self) -> bool:
        """Tell whether more entries have capitals than the few such as <UNK>."""
        entries = list(map(decode_text, self._vocabulary.pieces.strings.tolist()))
        return 100 * sum(entry != entry.lower() for entry in entries) > len(entries)

    def _state(self) -> dict[str, Any]:
        ((data, offsets), are_whole), functions, dim, digest = self._vocabulary
        pieces = {"data": data, "offsets": offsets, "are_whole": are_whole}
        return pieces | {"functions": functions, "dim": dim, "digest": digest, "rows": self._array}

    def _restore(self, state: dict[str, Any]) -> None:
        pieces = Pieces(Strings(state["data"], state["offsets"]), state["are_whole"])
        self._vocabulary = Vocabulary(pieces, state["functions"], state["dim"], state["digest"])
        self._array = state["rows"]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vectors) and self._vocabulary.digest == other._vocabulary.digest

    def __hash__(self) -> int:
        return hash(self._vocabulary.digest)

    def __repr__(self) -> str:
        pieces, _, dim, digest = self._vocabulary
        entries = f"{pieces.strings.n_strings:,} {'words' if pieces.are_whole else 'pieces'}"
        return f"<fastcrf.Vectors: {entries} of {dim} numbers, {digest[:16]}>"


def vocabulary_contents(tables: dict[str, Vectors]) -> Contents:
    """Give what a model file keeps of some tables, which is all but their numbers."""
    described = {}
    arrays: dict[str, Array] = {}
    for number, (title, table) in enumerate(tables.items()):
        pieces, functions, dim, digest = table._vocabulary
        described[title] = {"whole": pieces.are_whole, "functions": functions, "dim": dim, "digest": digest}
        arrays |= string_arrays(f"pieces_{number}", pieces.strings)
    return Contents({"vectors": described} if tables else {}, arrays)


def read_vocabularies(contents: Contents) -> dict[str, Vectors]:
    """Read what `vocabulary_contents` wrote, as tables without numbers."""
    tables = {}
    for number, (title, fields) in enumerate(sorted(contents.fields.get("vectors", {}).items())):
        if not set(fields["functions"]) <= set(FUNCTIONS) or len(fields["functions"]) > len(FUNCTIONS):
            raise ValueError("its vectors read words in an unknown way")
        pieces = Pieces(contents.strings(f"pieces_{number}"), bool(fields["whole"]))
        dim = Contents(fields, {}).integer("dim", MAX_ELEMENTS)
        tables[title] = Vectors._bare(Vocabulary(pieces, tuple(fields["functions"]), dim, str(fields["digest"])))
    return tables
