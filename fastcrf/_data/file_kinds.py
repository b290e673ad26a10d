"""What a file's name or beginning says that it is."""

import os
import re

from .._core.files import FilePath

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SHEET_SUFFIXES = (".csv", ".tsv")
COLUMN_SUFFIXES = (".conll", ".conllu", *SHEET_SUFFIXES)

_BINARY_KINDS = {
    b"PK\x03\x04": "a spreadsheet or another zip archive. Save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel or Word document. Save it as CSV or as text",
    b"\x1f\x8b": "compressed with gzip. Give it a name that ends in .gz",
    b"BZh91AY&": "compressed with bzip2. Unpack it",
    b"\xfd7zXZ": "compressed with xz. Unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\0": "an Arrow file",
    b"%PDF-": "a PDF",
    b"SQLite format 3\0": "an SQLite database",
}
_JSON_KEY = r'\{\s*"[^"\n]*"\s*:'
_JSON = re.compile(
    rf'[\s\ufeff]*({_JSON_KEY}|\[\s*(null\s*,\s*)*({_JSON_KEY}|(\[\s*)*"(\\.|[^"\\\n])+"\s*,\s*[\[{{"]))'
)
_BARRED_WORD = r"[^\s|]+(\|[^\s|]+)?\|(O|[BI]-[^\s|]+)"
_TEXT_KINDS = {
    "WebAnno TSV. Export it as CoNLL": r"#FORMAT=WebAnno",
    "JSON": _JSON.pattern,
    "XML or HTML": r"<\?xml\s|<!(?i:doctype)\s+\w+.*>|<html[ >].*<",
    "RTF. Save it as plain text": r"\{\\rtf1",
    "brat's standoff format. Give its folder to read_annotations": r"T\d+\t\S+ \d+ \d+[\t;]",
    "PubTator's format": r"\d+\|t\|",
    "a pointer of Git LFS. Fetch the file with git lfs pull": r"version https://git-lfs\.",
    "a sentence on each line, with its tags after bars": rf"{_BARRED_WORD} {_BARRED_WORD}\s",
    "a sentence on each line, with its tags after slashes": r"(\S+/[A-Z.,:][^\s/]* )+\S+/[A-Z.,:][^\s/]* ?\n",
}


def has_suffix(path: FilePath, *suffixes: str) -> bool:
    """Tell whether a name ends in one of these, in any case, and before any .gz."""
    return os.fspath(path).lower().removesuffix(".gz").endswith(suffixes)


def is_gzipped(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def binary_kind(first_bytes: bytes) -> str | None:
    """Name the format of a file that is not text, if it is a common one."""
    return next((kind for start, kind in _BINARY_KINDS.items() if first_bytes.startswith(start)), None)


def text_kind(first_text: str) -> str | None:
    """Name the format of a text file that is not a table, if it is a common one."""
    start = first_text[:4096].lstrip()
    return next((kind for kind, pattern in _TEXT_KINDS.items() if re.match(pattern, start)), None)


def begins_as_json(first_text: str) -> bool:
    """Tell whether a text begins as a record of JSON does, or as an array of records."""
    return bool(_JSON.match(first_text))


def files_in(folder: str) -> list[str]:
    """List the files of a folder and of all below it, in order of name. Hidden ones are left out."""

    def fail(error: OSError) -> None:
        raise error

    paths = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [os.path.join(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(os.path.isfile, paths))
