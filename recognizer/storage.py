"""A model on disk: a folder with config.json, model.safetensors and, if it has one, a language model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from recognizer.alphabet import Alphabet
from recognizer.decoding.config import SearchConfig
from recognizer.decoding.lstm import CharacterLstm
from recognizer.models import NetworkConfig, build_network
from recognizer.models.base import Recognizer, Search
from recognizer.preparation import PreparationConfig
from recognizer.records import Dataset
from synthgen.errors import UserError
from synthgen.files import atomic_write, digest, user_path, write_json
from synthgen.settings import Settings, load_settings

FORMAT_VERSION = 1
CONFIG, WEIGHTS, CHECKPOINT = "config.json", "model.safetensors", "checkpoint.safetensors"
SHIPPED = Path(__file__).parent / "shipped"


class Provenance(Settings):
    real_data: bool  # whether real handwriting shaped this model or any that it started from
    runs: tuple[dict[str, Any], ...]  # oldest first

    def was_trained_on(self, dataset: Dataset) -> bool:
        fingerprints = [fingerprint for run in self.runs for fingerprint in run.get("data", ())]
        return bool(fingerprints) and dataset.fingerprint in fingerprints  # that of a large dataset is slow


class ModelConfig(Settings):
    format_version: int = FORMAT_VERSION
    preset: str
    network: NetworkConfig
    alphabet: str
    preparation: PreparationConfig
    decoding: SearchConfig | None  # None where there is no language model
    provenance: Provenance


def model_folder(model: str | Path | None) -> Path:
    return SHIPPED if model is None else user_path(model)


def save_model(folder: Path, network: Recognizer, config: ModelConfig) -> None:
    """Write the config last: a folder without one is never taken for a model."""
    save_tensors(folder / WEIGHTS, network.state_dict())
    write_json(folder / CONFIG, config.model_dump(mode="json"))


def load_model(folder: Path) -> tuple[Recognizer, ModelConfig]:
    config = load_config(folder)
    network = build_network(config.network, config.preparation.height, Alphabet(config.alphabet))
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError, FileNotFoundError) as error:
        raise UserError(
            f"{folder / WEIGHTS} is missing, damaged or from another model. Copy the whole folder again."
        ) from error
    return network, config


def load_search(folder: Path, config: ModelConfig, device: torch.device) -> Search | None:
    if config.decoding is None:
        return None
    if config.decoding.language_model == "lstm":
        return Search(config.alphabet, CharacterLstm.load(folder).to(device), config.decoding)
    from recognizer.decoding.language import LanguageModel  # compiled code, which greedy reading does without

    return Search(config.alphabet, LanguageModel.load(folder), config.decoding)


def load_config(folder: Path) -> ModelConfig:
    path = folder / CONFIG
    if not path.is_file():
        if (folder / CHECKPOINT).is_file():
            raise UserError(f"{folder} holds an unfinished run. Repeat its command to finish it.")
        raise UserError(f"{folder} is not a model: it has no {CONFIG}. Give the --out folder of a finished run.")
    try:
        values = json.loads(path.read_bytes())
        version = values["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or not a recognizer's. Give the --out folder of a run.") from error
    if version != FORMAT_VERSION:
        raise UserError(
            f"{folder} has model format {version}, and this release reads format {FORMAT_VERSION}. "
            "Use the release that wrote it, or train the model again."
        )
    try:
        return load_settings(ModelConfig, values)
    except UserError as error:
        raise UserError(f"{path} cannot be used. {error}") from None


def fingerprint(folder: Path) -> str:
    """Changes with anything that could change a reading, and not with the place where the model lies."""
    return digest(*(path.read_bytes() for path in [folder / CONFIG, *sorted(folder.glob("*.safetensors"))]))


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    content = safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()}, metadata)
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
