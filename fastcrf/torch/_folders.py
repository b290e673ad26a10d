"""Reads and writes the folders of Hugging Face models, with or without a CRF layer.

A saved tagger is a folder of its network that the `Auto` classes open. Its weights also hold the layer's, under "crf.",
and its config has `fastcrf_format` and `crf_scheme`. In format 1 the network's weights began with "network.".
"""

import copy
import errno
import json
import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core.extras import needs_extra
from ._checks import ordered_labels

with needs_extra("transformers", "transformers accelerate", "torch.TransformerCRF"):
    from safetensors import SafetensorError
    from safetensors.torch import load_file, save_file
    from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer
    from transformers.utils import SAFE_WEIGHTS_NAME, cached_file

FORMAT = 2
NETWORK_PREFIX = "network."
LAYER_PREFIX = "crf."
# The options that say where files are. They hold for the config, the tokenizer and the weights alike.
FILE_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
CODE_OPTIONS = ("code_revision", "trust_remote_code")


class SavedLayer(NamedTuple):
    """A saved layer is what a saved tagger has beside its network."""

    scheme: str | None
    weights: dict[str, Tensor]


def labels_of(config: Any) -> tuple[Any, ...]:
    """List a config's labels in the order of their tags."""
    return tuple(config.id2label[tag] for tag in range(config.num_labels))


def is_tagger(config: Any) -> bool:
    """Tell whether a config is that of a checkpoint for token classification."""
    return any(name.endswith("ForTokenClassification") for name in config.architectures or ())


def damaged(source: str, part: str, cause: object) -> ValueError:
    """Make the error for a part of a model that cannot be used."""
    return ValueError(f"cannot load the {part} of {source}: {cause}. Copy, download or save the model again")


@contextmanager
def _reading(source: str, part: str) -> Iterator[None]:
    """Turn other libraries' errors for a damaged file into ValueError. A missing file stays an OSError."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (SafetensorError, pickle.UnpicklingError, json.JSONDecodeError, EOFError, RuntimeError) as error:
        raise damaged(source, part, str(error) or "the file ends too soon") from error
    except OSError as error:
        is_bad_json = isinstance(error.__context__, json.JSONDecodeError | UnicodeDecodeError)
        if is_bad_json or error.errno == errno.EINVAL:  # torch seeks before the start of a zip file that is cut short
            raise damaged(source, part, error) from error
        raise


def _only(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _set_labels(source: str, config: Any, labels: Iterable[str] | None, is_saved: bool) -> None:
    """Put the labels in the config, which stays that of a tagger only if its last layer can be kept."""
    own = labels_of(config)
    has_head = is_saved or is_tagger(config)
    if labels is None and not has_head:
        raise ValueError(f"{source} has no labels of its own: pass labels=[...]")
    listed = own if labels is None else ordered_labels(labels)
    has_names = has_head and own != tuple(f"LABEL_{tag}" for tag in range(len(own)))
    if listed != own and (is_saved or (has_names and len(listed) == len(own))):
        raise ValueError(f"{source} was trained with the labels {list(own)}, in that order: leave `labels` out")
    config.id2label = dict(enumerate(listed))
    config.label2id = {label: tag for tag, label in enumerate(listed)}
    if len(listed) != len(own):
        config.architectures = None


def _require_weights(source: str, missing: Iterable[str]) -> None:
    if names := sorted(missing):
        raise damaged(source, "weights", f"{names[0]} is missing or has the wrong shape ({len(names)} in all)")


def _load_network(loader: Any, source: str | None, config: Any, options: dict[str, Any]) -> tuple[Any, set[str]]:
    """Load a network, and name the weights that it had to draw at random."""
    options = options | {"config": config, "ignore_mismatched_sizes": True, "output_loading_info": True}
    network, report = loader.from_pretrained(source, **options)
    return network, {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}


def _read_pretrained(source: str, config: Any, options: dict[str, Any]) -> Any:
    with _reading(source, "weights"):
        network, drawn = _load_network(AutoModelForTokenClassification, source, config, options)
    if not is_tagger(config):
        drawn = {name for name in drawn if name.startswith(f"{network.base_model_prefix}.")}
    _require_weights(source, (name for name in drawn if ".pooler" not in name))  # a tagger does not use a pooler
    return network


def _read_saved(source: str, config: Any, options: dict[str, Any]) -> tuple[Any, SavedLayer]:
    with _reading(source, "weights"):
        weights = load_file(str(cached_file(source, SAFE_WEIGHTS_NAME, **_only(options, FILE_OPTIONS))))
    of_layer = {name: weights.pop(name) for name in list(weights) if name.startswith(LAYER_PREFIX)}
    if not of_layer:
        remedy = "If its network was saved alone, delete fastcrf_format from config.json to give it a new layer"
        raise ValueError(f"the weights of {source} have no CRF layer. {remedy}")
    layer = SavedLayer(config.crf_scheme, {name.removeprefix(LAYER_PREFIX): each for name, each in of_layer.items()})
    del config.fastcrf_format, config.crf_scheme  # they describe the folder, and the network may be saved alone

    with torch.device("meta"):  # an Auto class takes no state dict, so this finds the class that it stands for
        empty = AutoModelForTokenClassification.from_config(copy.deepcopy(config), **_only(options, CODE_OPTIONS))
    of_network = {name.removeprefix(NETWORK_PREFIX): tensor for name, tensor in weights.items()}
    others = {name: value for name, value in options.items() if name not in FILE_OPTIONS + CODE_OPTIONS}
    network, drawn = _load_network(type(empty), None, config, others | {"state_dict": of_network})
    _require_weights(source, drawn)
    return network, layer


def read_folder(
    source: str, labels: Iterable[str] | None, options: dict[str, Any]
) -> tuple[Any, Any, SavedLayer | None]:
    """Load a model's network and tokenizer, and its CRF layer if it has one. The options are those of transformers."""
    if given := _only(options, ("config", "id2label", "label2id", "num_labels")):
        raise ValueError(
            f"from_pretrained sets {next(iter(given))} itself: pass labels=[...], and other settings by name"
        )
    shared = _only(options, FILE_OPTIONS + CODE_OPTIONS)
    settings = {name: value for name, value in options.items() if name not in ("dtype", "torch_dtype")}
    with _reading(source, "config"):
        config, unused = AutoConfig.from_pretrained(source, return_unused_kwargs=True, **settings)
    is_saved = hasattr(config, "fastcrf_format")
    if is_saved and config.fastcrf_format not in (1, FORMAT):
        raise ValueError(f"{source} has the format {config.fastcrf_format!r}: upgrade fastcrf to load it")
    _set_labels(source, config, labels, is_saved)

    with _reading(source, "tokenizer"):
        spacing = {} if is_saved else {"add_prefix_space": True}  # since words come one by one
        tokenizer = AutoTokenizer.from_pretrained(source, **shared, **spacing)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # what transformers makes when the files are missing
        raise damaged(source, "tokenizer", "it has no vocabulary")

    dtype = options.get("dtype") or options.get("torch_dtype") or torch.float32
    for_network = _only(settings, tuple(unused)) | shared | {"dtype": dtype}
    if not is_saved:
        return _read_pretrained(source, config, for_network), tokenizer, None
    network, layer = _read_saved(source, config, for_network)
    return network, tokenizer, layer


def write_folder(
    folder: str | os.PathLike[str], network: Any, tokenizer: Any, scheme: str | None, weights: dict[str, Tensor]
) -> None:
    """Save a tagger, whose state dict is `weights`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    copies = {  # safetensors refuses tensors that share memory
        name.removeprefix(NETWORK_PREFIX): tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in weights.items()
    }
    save_file(copies, Path(folder, SAFE_WEIGHTS_NAME), {"format": "pt"})
    tokenizer.save_pretrained(folder)
    config = copy.deepcopy(network.config)
    config.update({"architectures": [type(network).__name__], "dtype": network.dtype})
    config.update({"fastcrf_format": FORMAT, "crf_scheme": scheme})
    config.save_pretrained(folder)
