"""A model on disk: a folder with config.json, model.safetensors and, if it has one, a language model.

Reading with an ONNX graph needs no torch, so only the functions that touch a network import it.
"""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter, field_validator
from safetensors import SafetensorError

from recognizer.alphabet import Alphabet
from recognizer.decoding.search import Search
from recognizer.decoding.search_config import SearchConfig
from recognizer.preparation.line import PreparationConfig
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, digest, user_path, write_json
from synthgen.settings import Settings, load_settings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from recognizer.models.base import Recognizer

FORMAT_VERSION = 1
CONFIG, WEIGHTS, CHECKPOINT = "config.json", "model.safetensors", "checkpoint.safetensors"
SO_FAR = "so-far"  # within a run that was stopped: its model as far as it had got
GENERAL, SHIPPED = Path(__file__).parent / "general", Path(__file__).parent / "shipped"
NAMED_MODELS = {"general": GENERAL, "synthetic": SHIPPED}
LARGEST_WEIGHT = 1e12  # no training gives one, but a damaged file does
_BASE64 = re.compile("[A-Za-z0-9+/]*={0,2}")

M = TypeVar("M", bound="nn.Module")
S = TypeVar("S", bound=Settings)


class Provenance(Settings):
    real_data: bool  # whether real handwriting shaped this model or any that it started from
    runs: tuple[dict[str, Any], ...]  # oldest first

    @field_validator("runs")
    @classmethod
    def _name_their_data(cls, runs: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        if not all(isinstance(run.get("data", []), list | tuple) for run in runs):
            raise ValueError("each run's data must be a list of fingerprints")
        for labels in (run.get("labels", "") for run in runs):
            if not (isinstance(labels, str) and len(labels) % 4 == 0 and _BASE64.fullmatch(labels)):
                raise ValueError("each run's labels must stay as training wrote them")
        return runs


class ReadingConfig(Settings):
    """A model's config.json. The network's own settings stay as they are written: checking them takes torch."""

    format_version: int = FORMAT_VERSION
    preset: str
    network: Any
    alphabet: str
    preparation: PreparationConfig
    decoding: SearchConfig | None  # None where there is no language model
    provenance: Provenance

    @field_validator("preparation", mode="before")
    @classmethod
    def _without_retired_keys(cls, settings: Any) -> Any:
        """The first release stored a setting for an eraser that no longer exists."""
        return {k: v for k, v in settings.items() if k != "rule_length"} if isinstance(settings, dict) else settings

    @field_validator("alphabet")
    @classmethod
    def _is_an_alphabet(cls, symbols: str) -> str:
        if not 0 < len(set(symbols)) == len(symbols.encode("utf-32-le", "ignore")) // 4 == len(symbols):
            raise ValueError("it must hold characters, each once")
        return symbols


class ModelConfig(ReadingConfig):
    """The same, where `network` is the config of its architecture."""

    @field_validator("network")
    @classmethod
    def _is_a_network(cls, values: Any) -> Any:
        from recognizer.models import NetworkConfig

        return TypeAdapter(NetworkConfig).validate_python(values)


def model_folder(model: str | Path | None) -> Path:
    """Return the folder of "general" (the default), of "synthetic", or the one given. A `Path` is always a folder."""
    if model is None:
        return GENERAL
    if not isinstance(model, str) or model not in NAMED_MODELS:
        return user_path(model)
    shipped, own = NAMED_MODELS[model], Path(model)
    if any((own / name).is_file() for name in (CONFIG, CHECKPOINT)) and not own.samefile(shipped):
        raise UserError(
            f"{model} could be the shipped model, or your own in the folder of that name. "
            f"For yours, write ./{model}. For the shipped one, write {shipped}."
        )
    return shipped


def save_model(folder: Path, network: "Recognizer", config: ModelConfig) -> None:
    """Write the config last: a folder without one is never taken for a model."""
    save_tensors(folder / WEIGHTS, network.state_dict())
    write_json(folder / CONFIG, config.model_dump(mode="json"))


def load_model(folder: Path) -> tuple["Recognizer", ModelConfig]:
    from recognizer.models import build_network

    config = load_config(folder)
    build = partial(build_network, config.network, config.preparation.height, Alphabet(config.alphabet))
    return load_weights(folder / WEIGHTS, build), config


def load_weights(path: Path, build: Callable[[], M]) -> M:
    """Build a network and fill it. One that outgrows the file is stopped before it has filled the memory."""
    import safetensors.torch
    from torch.nn.modules.module import register_module_parameter_registration_hook

    try:
        tensors = safetensors.torch.load_file(path)
        room = sum(tensor.numel() for tensor in tensors.values())

        def take_room(module: "nn.Module", name: str, weight: "nn.Parameter") -> None:
            nonlocal room
            if (room := room - weight.numel()) < 0:
                raise ValueError("The network is larger than its file")

        with register_module_parameter_registration_hook(take_room):
            network = build()
        network.load_state_dict(tensors)
        if not all((tensor.abs() < LARGEST_WEIGHT).all() for tensor in tensors.values()):
            raise ValueError("A weight is absurd, or no number")
    except (SafetensorError, RuntimeError, OSError, ValueError, KeyError) as error:
        raise UserError(
            f"{path} is missing or damaged, or does not fit the settings beside it. "
            "Copy the whole folder again, and leave the network's sizes and alphabet as they are."
        ) from error
    return network


def load_search(folder: Path, config: ReadingConfig, device: object = "cpu") -> Search | None:
    return Search.load(folder, config.alphabet, config.decoding, device) if config.decoding else None


def load_config(folder: Path) -> ModelConfig:
    return read_config(_config_file(folder), ModelConfig, FORMAT_VERSION)


def load_reading_config(folder: Path) -> ReadingConfig:
    return read_config(_config_file(folder), ReadingConfig, FORMAT_VERSION)


def _config_file(folder: Path) -> Path:
    if (folder / CONFIG).is_file():
        return folder / CONFIG
    if (folder / SO_FAR / CONFIG).is_file():
        raise UserError(
            f"{folder} holds an unfinished run. Repeat its command to finish it, "
            f"or give --model {folder / SO_FAR} for the model as far as it has got."
        )
    if (folder / CHECKPOINT).is_file():
        raise UserError(f"{folder} holds an unfinished run. Repeat its command to finish it.")
    raise UserError(
        f"{folder} is not a model: it has no {CONFIG}. Give general, synthetic or the --out folder of a finished run."
    )


def read_config(path: Path, kind: type[S], format_version: int) -> S:
    try:
        values = json.loads(path.read_bytes())  # not as text, whose normalisation could change the alphabet
        version = values["format_version"]
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Mend it there, or copy the folder again.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not in UTF-8. Copy the folder again, and save any change as UTF-8.") from error
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(
            f"{path} is missing or damaged, or another program's. Give the --out folder of a run."
        ) from error
    if str(version) != str(format_version):
        raise UserError(
            f"{path.parent} has format {version}, and this release reads format {format_version}. "
            "Use the release that wrote it, or train the model again."
        )
    try:
        return load_settings(kind, values)
    except UserError as error:
        raise UserError(f"{path} cannot be used. {error}") from None


def fingerprint(folder: Path) -> str:
    """Changes with anything that could change a reading, and not with the place where the model lies."""
    return digest(*(path.read_bytes() for path in [folder / CONFIG, *sorted(folder.glob("*.safetensors"))]))


def save_tensors(path: Path, tensors: Mapping[str, "Tensor"], metadata: dict[str, str] | None = None) -> None:
    import safetensors.torch

    content = safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()}, metadata)
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
