"""The input embeddings of a Hugging Face model, with its pieces spelled as contract/text.py wants them."""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..._core.arrays import Array
from ..._core.extras import needs_extra
from ..._core.strings import encode_text
from ..._kernels.contract.text import WORD_START

LONGEST_PIECE = 48  # bytes. Longer ones are rules and runs of spaces
EMBEDDINGS = re.compile(
    r"(^|\.)(word_embeddings|wte|embed_tokens|tok_embeddings|embed_in|shared)\.weight$|^embeddings$|^embedding\.weight$"
)
STORED_TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": "<u2",
    "I8": "i1",
    "U8": "u1",
    "I16": "<i2",
    "I32": "<i4",
    "I64": "<i8",
}
NORMAL_FORMS = {"NFC": "nfc", "NFKC": "nfkc", "NFKD": "nfkc", "Precompiled": "nfkc"}  # the last is SentencePiece's
STATIC_FOLDER = "0_StaticEmbedding"  # where sentence-transformers may keep a static model

Fetch = Callable[[str], Path | None]  # a file of the model, if it has one of that name


def _in_folder(folder: Path, file: str) -> Path | None:
    return folder / file if (folder / file).is_file() else None


def _in_subfolder(fetch: Fetch, file: str) -> Path | None:
    return fetch(f"{STATIC_FOLDER}/{file}")


def _from_hub(name: str, file: str) -> Path | None:
    with needs_extra("vectors", "huggingface_hub", "Vectors.from_pretrained"):
        from huggingface_hub import errors, hf_hub_download
    try:
        return Path(hf_hub_download(name, file))
    except errors.EntryNotFoundError:  # also where it is offline, and has not kept that file
        return None
    except (errors.HFValidationError, OSError) as error:
        raise ValueError(
            f"it is no file or folder, and the hub does not give it: {str(error).splitlines()[0]}"
        ) from None


def _stages(stage: Any) -> list[dict[str, Any]]:
    """List the stages of a tokenizer's normaliser, pre-tokeniser or decoder, which may be a sequence of them."""
    if not stage:
        return []
    inner = stage.get("normalizers") or stage.get("pretokenizers") or stage.get("decoders")
    return [each for part in inner for each in _stages(part)] if inner else [stage]


def _functions(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    """List what a tokenizer does to a word before it cuts it."""
    functions = []
    for stage in _stages(tokenizer.get("normalizer")):
        is_lower = stage["type"] == "Lowercase" or stage.get("lowercase")
        strips = stage.get("strip_accents")
        if strips is None and stage["type"] == "BertNormalizer":
            strips = is_lower
        if stage["type"] in NORMAL_FORMS:
            functions.append(NORMAL_FORMS[stage["type"]])
        if is_lower:
            functions.append("lower")
        if strips or stage["type"] == "StripAccents":
            functions.append("unaccented")
    return tuple(dict.fromkeys(functions))


def _byte_level_table() -> dict[int, int]:
    """Map the stand-ins for invisible bytes in a byte-level vocabulary back to those bytes.

    Such a vocabulary writes a visible byte as its Latin-1 character, and the others in order from U+0100.
    """
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    return dict(enumerate(hidden, 256))


def _from_sentence_piece(piece: str) -> bytes:
    return bytes.fromhex(piece[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", piece) else encode_text(piece.replace("▁", " "))


def _speller(tokenizer: dict[str, Any]) -> Callable[[str], bytes]:
    model = tokenizer["model"]
    stages = {stage["type"] for part in ("pre_tokenizer", "decoder") for stage in _stages(tokenizer.get(part))}
    if prefix := model.get("continuing_subword_prefix"):
        return lambda piece: (
            encode_text(piece.removeprefix(prefix)) if piece.startswith(prefix) else WORD_START + encode_text(piece)
        )
    if "ByteLevel" in stages and not model.get("end_of_word_suffix"):
        table = _byte_level_table()
        return lambda piece: piece.translate(table).encode("latin-1", "ignore")
    if "Metaspace" in stages or model.get("byte_fallback"):
        return _from_sentence_piece
    raise ValueError("its tokenizer is not WordPiece, byte-level BPE or SentencePiece")


def _pieces(tokenizer: dict[str, Any]) -> dict[bytes, int]:
    """Map each piece to its row. Of two that are spelled alike, the later is kept, as it is the more ordinary."""
    listed = tokenizer["model"]["vocab"]
    rows = listed if isinstance(listed, dict) else {piece: row for row, (piece, _) in enumerate(listed)}
    special = {token["id"] for token in tokenizer.get("added_tokens", ()) if token.get("special")}
    spell = _speller(tokenizer)
    spelled = {spell(piece): row for piece, row in sorted(rows.items(), key=lambda pair: pair[1]) if row not in special}
    return {piece: row for piece, row in spelled.items() if 0 < len(piece) <= LONGEST_PIECE}


def _embedding_name(names: Any) -> str:
    found = sorted(filter(EMBEDDINGS.search, names), key=len)
    if not found:
        raise ValueError("none of its weights has a usual name for input embeddings")
    return found[0]


def _read_array(file: BinaryIO, entry: dict[str, Any], data_start: int, file_size: int) -> Array:
    start, end = entry["data_offsets"]
    file.seek(data_start + start)
    stored = np.frombuffer(file.read(min(end - start, file_size)), STORED_TYPES[entry["dtype"]])
    array = (stored.astype(np.uint32) << 16).view(np.float32) if entry["dtype"] == "BF16" else stored
    return array.reshape(entry["shape"])


def _read_rows(path: Path, ids: list[int]) -> Array:
    """Read the embeddings of these pieces by the file's header, as safetensors gives no bfloat16 without torch.

    model2vec may keep a mapping from each piece to a row that several share, and a weight for each piece.
    """
    file_size = path.stat().st_size
    with open(path, "rb") as file:
        size = int.from_bytes(file.read(8), "little")
        if not 0 < size < file_size:
            raise ValueError(f"{path.name} is not a whole safetensors file. If it is a pointer, run git lfs pull")
        header = json.loads(file.read(size))
        names = [_embedding_name(header), "mapping", "weights"]
        table, mapping, weights = (
            _read_array(file, header[name], 8 + size, file_size) if name in header else None for name in names
        )
    if table is None or table.ndim != 2:
        raise ValueError("its embeddings are no table")
    rows = table[ids if mapping is None else mapping[ids]].astype(np.float32, copy=False)
    return rows if weights is None else rows * weights[ids, None].astype(np.float32)


def _weights_file(fetch: Fetch) -> Path:
    path = fetch("model.safetensors")
    if path is None and (index := fetch("model.safetensors.index.json")):
        shards = json.loads(index.read_bytes())["weight_map"]
        path = fetch(Path(shards[_embedding_name(shards)]).name)
    if path is None:
        raise ValueError("it has no model.safetensors")
    return path


def read_embeddings(name_or_folder: str | os.PathLike[str]) -> tuple[list[bytes], tuple[str, ...], Array]:
    """Read a model's pieces, the functions that apply to a word before it is cut, and a row for each piece."""
    name = os.fspath(name_or_folder)
    fetch: Fetch = partial(_in_folder, Path(name)) if os.path.exists(name) else partial(_from_hub, name)
    try:
        path = fetch("tokenizer.json")
        if path is None and (path := fetch(f"{STATIC_FOLDER}/tokenizer.json")):
            fetch = partial(_in_subfolder, fetch)
        if path is None:
            raise ValueError("it has no tokenizer.json, or the hub cannot be reached")
        tokenizer = json.loads(path.read_bytes())
        pieces = _pieces(tokenizer)
        rows = _read_rows(_weights_file(fetch), list(pieces.values()))
        if not rows.size or not np.isfinite(rows).all():
            raise ValueError("its embeddings are empty, or not finite")
        return list(pieces), _functions(tokenizer), rows
    except ValueError as error:
        raise ValueError(f"cannot take vectors from {name}: {error}") from None
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(
            f"cannot take vectors from {name}: its files are malformed, or do not match ({error!r})"
        ) from None
