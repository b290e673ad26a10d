"""The kinds of teacher: how each is asked, and what it is known by."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

from .._core.extras import needs_extra
from .._core.strings import encode_text
from .._model import Model, pipeline_of


class Teacher(NamedTuple):
    """A teacher gives a list of spans for each text of a list. Its answers have not been checked."""

    ask: Callable[[list[str]], Any]
    identify: Callable[[], str]  # gives its name and revision, which can take a second


def _named(name: str, parts: Iterator[Any]) -> str:
    """Join a name to a revision, which is a digest of some buffers. A name alone would miss further training."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return f"{name}@{digest.hexdigest()[:12]}"


def _tensor_bytes(value: Any) -> Iterator[Any]:
    """Yield the bytes of the tensors in a value. A quantised layer keeps its own in a tuple."""
    import torch

    if isinstance(value, tuple):
        for each in value:
            yield from _tensor_bytes(each)
    elif isinstance(value, torch.Tensor):
        tensor = value.int_repr() if value.is_quantized else value.detach()
        yield tensor.cpu().reshape(-1).contiguous().view(torch.uint8).numpy()


def _name_of_network(network: Any) -> str:
    source = network.config.name_or_path
    name = os.path.basename(os.path.abspath(source)) if os.path.isdir(source) else source
    return _named(name or type(network).__name__, _tensor_bytes(tuple(network.state_dict().values())))


def _name_of_pipeline(nlp: Any) -> str:
    components = (each.to_bytes(exclude=["vocab"]) for _, each in nlp.pipeline if hasattr(each, "to_bytes"))
    return _named(f"{nlp.meta['lang']}_{nlp.meta['name']} {nlp.meta['version']}", components)


def _as_bytes(values: Any) -> Iterator[bytes]:
    """Spell each plain value, and give only the type of any other, whose repr may change from run to run."""
    for value in values:
        if isinstance(value, tuple | list):
            yield from _as_bytes(value)
        else:
            is_plain = isinstance(value, str | bytes | int | float | None)
            yield encode_text(repr(value) if is_plain else type(value).__qualname__)


def _name_of_function(function: Any) -> str:
    """Give a qualified name. Lambdas share theirs, as do partials and models, so those get a revision too."""
    if isinstance(function, partial):
        return _named(_name_of_function(function.func), _as_bytes([function.args, sorted(function.keywords.items())]))
    owner = getattr(function, "__self__", function)
    model = getattr(owner, "model_", owner)
    if isinstance(model, Model):
        return _named("fastcrf.Model", iter([pipeline_of(model).to_bytes()]))
    for network in (owner, getattr(owner, "model", None)):  # a pipeline of transformers has one
        if _is_instance(network, "transformers.modeling_utils", "PreTrainedModel"):
            return _name_of_network(network)
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}.{named.__qualname__}"
    if name.endswith("<lambda>"):
        code = function.__code__
        return _named(name, _as_bytes([code.co_code, code.co_consts, code.co_names]))
    return name


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Test for a class of an extra, without importing that."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _ask_spacy(nlp: Any, texts: list[str]) -> list[list[Any]]:
    """Give each text's entities, but for those of white space alone, which its models do find."""
    return [
        [(each.start_char, each.end_char, each.label_) for each in doc.ents if not each.text.isspace()]
        for doc in nlp.pipe(texts)
    ]


def _load(name: str) -> Any:
    """Open a pipeline of spaCy that is installed or saved, or else a Hugging Face token classifier."""
    if name in metadata.entry_points(group="spacy_models").names or os.path.isfile(os.path.join(name, "config.cfg")):
        with needs_extra("spacy", "spacy", "distill"):
            import spacy
        return spacy.load(name)
    from ..torch import TransformerCRF

    return TransformerCRF.from_pretrained(name)


def as_teacher(given: Any) -> Teacher:
    """Take a user's teacher, and load it if it is a name or a folder."""
    if isinstance(given, str | os.PathLike):
        given = _load(os.fspath(given))
    if _is_instance(given, "spacy.language", "Language"):
        return Teacher(partial(_ask_spacy, given), partial(_name_of_pipeline, given))
    ask = getattr(given, "predict_entities", given)
    if not callable(ask):
        kinds = "a Hugging Face model's name or folder, a TransformerCRF, a spaCy Language or a function of texts"
        raise ValueError(f"teacher must be {kinds}, not a {type(given).__name__}")
    return Teacher(ask, partial(_name_of_function, ask))
