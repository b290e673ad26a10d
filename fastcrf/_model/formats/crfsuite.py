"""CRFsuite's binary model: a header, the features, two string tables, and each label's and attribute's features.

A feature is one weight, from a source to a label. The source of a state feature is an attribute, and that of a
transition is the label before.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of, owners_of
from ..._core.strings import NO_STRINGS, Strings, is_unicode
from ..._features.encoders.attributes import AttributeEncoder
from ..._features.features import Features
from ..._kernels.contract.chain import Structure
from ..._labels.coding import check_labels
from ..parameters import Parameters
from ..scorer import Scorer
from . import cqdb
from .assembly import WeightList, arrange, as_text, check_weights

MAGIC = b"lCRF"
KIND = b"FOMC"
VERSION = 100
STATE = 0
TRANSITION = 1
FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
HEADER = struct.Struct("<4sI4s9I")
SECTION = struct.Struct("<4s2I")  # magic, size, count

# For a bound on a file's size, which must fit the uint32 offsets.
FEATURE_BYTES = 24  # a feature, and its id among the references
STRING_BYTES = 37  # beside its text: the rest of its record, two slots, its index entry, and its list of references
MAX_BYTES = (1 << 32) - (1 << 24)  # with room for the headers and the labels' text


class Header(NamedTuple):
    """The header's fields have CRFsuite's names."""

    magic: bytes
    size: int
    type: bytes
    version: int
    num_features: int  # CRFsuite always writes 0
    num_labels: int
    num_attrs: int
    off_features: int
    off_labels: int
    off_attrs: int
    off_labelrefs: int
    off_attrrefs: int


class CRFsuiteFile(NamedTuple):
    header: Header
    labels: list[str]
    attributes: Strings
    features: Array  # of the type FEATURE


def unpack(data: bytes) -> CRFsuiteFile:
    """Read and check the file's parts. The last two sections only index the features, so they are not read."""
    header = Header(*HEADER.unpack(data[: HEADER.size].ljust(HEADER.size)))
    if (header.magic, header.type, header.version) != (MAGIC, KIND, VERSION):
        raise ValueError(f"it is not a CRFsuite model of version {VERSION}")
    if header.size > len(data):
        raise ValueError(f"it is cut short: it has {len(data):,} bytes of {header.size:,}")
    features_at = header.off_features + SECTION.size
    magic, size, count = SECTION.unpack(data[header.off_features : features_at].ljust(SECTION.size))
    if magic != b"FEAT" or size != SECTION.size + count * FEATURE.itemsize or header.off_features + size > len(data):
        raise ValueError("its list of features is damaged")
    features = np.frombuffer(data, FEATURE, count, features_at)
    n_sources = np.where(features["kind"] == STATE, header.num_attrs, header.num_labels)
    is_valid = features["kind"] <= TRANSITION
    is_valid &= features["source"] < n_sources
    is_valid &= features["label"] < header.num_labels
    if not is_valid.all():
        raise ValueError("a feature's kind, attribute or label is out of range")
    labels = cqdb.unpack(memoryview(data)[header.off_labels :], header.num_labels).tolist()
    attributes = cqdb.unpack(memoryview(data)[header.off_attrs :], header.num_attrs)
    return CRFsuiteFile(header, [as_text(label, "its labels") for label in labels], attributes, features)


def to_scorer(file: CRFsuiteFile, follows_crfsuite: bool = False) -> Scorer:
    """Make the scorer of a file. With `follows_crfsuite`, it also reads tokens as that tool does."""
    labels = check_labels(file.labels)
    n_labels = len(file.labels)
    states = file.features[file.features["kind"] == STATE]
    listed = WeightList(states["source"], states["label"], states["weight"])
    names, support, state_weights = arrange(file.attributes, listed, n_labels)

    steps = file.features[file.features["kind"] == TRANSITION]
    cells = steps["source"] * n_labels + steps["label"]
    if len(np.unique(cells)) < len(cells):
        raise ValueError("a transition is listed twice")
    transitions = np.zeros(n_labels**2, np.float32)
    transitions[cells] = check_weights(steps["weight"])

    weights = np.concatenate([state_weights, transitions])
    features = Features(AttributeEncoder(names, follows_crfsuite=follows_crfsuite))
    return Scorer(features, Parameters(labels, None, Structure(n_labels, support), weights))


def _what_would_be_lost(scorer: Scorer) -> str | None:
    encoder = scorer.features.encoder
    labels, scheme, structure, _ = scorer.parameters
    if structure.bias is not None:
        return "it has a bias"
    if not isinstance(encoder, AttributeEncoder):
        return f"it takes {encoder.kind} input, and that format has only named attributes"
    if encoder.block_sizes():
        return "it has dense blocks"
    if scheme:
        return f"that format cannot forbid what the {scheme} scheme does"
    if not isinstance(labels[0], str):
        return "its labels are integers, and would come back as str"
    if "\0" in "".join(map(str, labels)) or not encoder.name_index.strings().data.all():
        return "a label or an attribute holds a NUL character"
    if not is_unicode("".join(map(str, labels))):
        return "a label holds a lone surrogate"
    return None


def _references(magic: bytes, bounds: Array, *, first_feature: int, n_spare: int, section_at: int) -> bytes:
    """Write the section that leads from each source to its features.

    A source's features have the ids `first_feature` plus its run of `bounds`.

    It has an offset for each source, then `n_spare` offsets of 0, and then for each source a count and those ids.
    """
    n_sources = len(bounds) - 1
    lists = np.insert(first_feature + np.arange(bounds[-1]), bounds[:-1], np.diff(bounds))
    lists_at = section_at + SECTION.size + 4 * (n_sources + n_spare)
    list_starts = bounds[:-1] + np.arange(n_sources)
    offsets = np.append(lists_at + 4 * list_starts, np.zeros(n_spare, np.int64))
    body = np.concatenate([offsets, lists]).astype("<u4").tobytes()
    return SECTION.pack(magic, SECTION.size + len(body), len(offsets)) + body


def pack(scorer: Scorer) -> bytes:
    """Write a whole file, or raise ValueError for a model that the format cannot hold."""
    scorer = scorer.without_zeros()
    reason = _what_would_be_lost(scorer)
    if reason:
        raise ValueError(f"this model cannot be saved for CRFsuite: {reason}")
    encoder = scorer.features.encoder
    labels, _, structure, weights = scorer.parameters
    assert isinstance(encoder, AttributeEncoder)
    state_weights, _, transitions = structure.split(weights)
    support = structure.states
    names = encoder.name_index.strings()
    most_bytes = FEATURE_BYTES * structure.size + STRING_BYTES * (names.n_strings + len(labels)) + len(names.data)
    if most_bytes > MAX_BYTES:
        raise ValueError("this model cannot be saved for CRFsuite: that format ends at 4 GiB")

    from_labels, to_labels = np.nonzero(transitions)
    n_states = len(state_weights)
    features = np.empty(n_states + len(from_labels), FEATURE)
    features["kind"] = np.repeat([STATE, TRANSITION], [n_states, len(from_labels)])
    features["source"] = np.concatenate([owners_of(support.starts), from_labels])
    features["label"] = np.concatenate([support.columns, to_labels])
    features["weight"] = np.concatenate([state_weights, transitions[from_labels, to_labels]])
    return _pack_file(features, labels, names, support.starts)


def pack_empty() -> bytes:
    """Write a model with no labels, as CRFsuite does when it has no data."""
    return _pack_file(np.empty(0, FEATURE), (), NO_STRINGS, bounds_of([]))


def _pack_file(features: Array, labels: tuple[Any, ...], names: Strings, starts: Array) -> bytes:
    """Write a file of these features. The state features come first, and `starts` has each attribute's run of them."""
    n_states = int(starts[-1])
    sections = [
        SECTION.pack(b"FEAT", SECTION.size + features.nbytes, len(features)) + features.tobytes(),
        cqdb.pack(Strings.of([str(label).encode() for label in labels])),
        cqdb.pack(names),
    ]

    def size_so_far() -> int:
        return HEADER.size + sum(map(len, sections))

    sections[-1] += bytes(-size_so_far() % 4)  # the references begin at a multiple of 4 bytes
    step_bounds = bounds_of(np.bincount(features["source"][n_states:], minlength=len(labels)))
    sections.append(_references(b"LFRF", step_bounds, first_feature=n_states, n_spare=2, section_at=size_so_far()))
    sections.append(_references(b"AFRF", starts, first_feature=0, n_spare=0, section_at=size_so_far()))
    *offsets, size = (HEADER.size + bounds_of([len(section) for section in sections])).tolist()
    return HEADER.pack(MAGIC, size, KIND, VERSION, 0, len(labels), names.n_strings, *offsets) + b"".join(sections)
