"""A run's recipe: a preset, changed by --set."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from recognizer.data.augment import AugmentConfig
from recognizer.data.splicing import SplicingConfig
from recognizer.models import ARCHITECTURES, NetworkConfig
from recognizer.models.ctc import CtcRecognizer
from recognizer.preparation.line import PreparationConfig
from recognizer.training.loop.optimizer import OptimizerConfig
from recognizer.training.loop.training_config import TrainingConfig
from recognizer.training.schedules.curriculum import Stage
from recognizer.training.schedules.selftraining import AdaptationConfig
from synthgen.common.errors import UserError
from synthgen.settings import Settings, load_settings, read_yaml

PRESETS = Path(__file__).parents[1] / "presets"


class SyntheticConfig(Settings):
    share: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="Share of each batch that is synthetic. By default it falls as real lines get more.",
    )
    generator: str | None = Field(
        default=None, description="The synthgen config file for synthetic lines that are mixed with real ones."
    )
    uses: int = Field(
        default=1,
        ge=1,
        le=16,
        description="How often each synthetic line is trained on. Every use but the first is augmented.",
    )


class Recipe(Settings):
    network: NetworkConfig
    preparation: PreparationConfig = PreparationConfig()
    augmentation: AugmentConfig = AugmentConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    training: TrainingConfig = TrainingConfig()
    synthetic: SyntheticConfig = SyntheticConfig()
    splicing: SplicingConfig = SplicingConfig()
    adaptation: AdaptationConfig | None = None
    language_model: bool = Field(
        default=True, description="Whether the model gets a language model. Without one it decodes greedily."
    )
    curriculum: tuple[Stage, ...] = Field(
        default=(), description="The stages of a paragraph model's training, usually from short passages to long."
    )
    encoder_from: str | None = Field(
        default=None,
        description="Folder of an mdlstm-ctc model whose encoder a new mdlstm-attention model starts from.",
    )

    @model_validator(mode="after")
    def _curriculum_is_for_paragraphs(self) -> Self:
        if bool(self.curriculum) != ARCHITECTURES[self.network.architecture].reads_paragraphs:
            raise ValueError("a model that reads paragraphs needs a curriculum, and no other can have one")
        return self

    @model_validator(mode="after")
    def _passages_have_no_line_effects(self) -> Self:
        if self.curriculum and (self.augmentation.gaps or self.augmentation.clutter):
            raise ValueError("augmentation.gaps and clutter would hide a paragraph's words. Leave them at 0")
        if self.curriculum and self.synthetic.uses > 1:
            raise ValueError("a model that reads paragraphs uses each synthetic one once. Leave synthetic.uses at 1")
        return self

    @model_validator(mode="after")
    def _splicing_is_for_ctc(self) -> Self:
        if self.splicing.cuts_lines and not issubclass(ARCHITECTURES[self.network.architecture], CtcRecognizer):
            raise ValueError("only a CTC model can cut lines into characters. Leave splicing.share and copied at 0")
        return self


def load_recipe(
    preset: str, overrides: Iterable[str] = (), inherited: Mapping[str, Any] | None = None, command: str = "finetune"
) -> Recipe:
    """Return a preset's recipe for training, or for `command` on a model whose settings are `inherited`."""
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if preset not in names:
        raise UserError(f"There is no preset called {preset!r}. Choose from: {', '.join(names)}.")
    sections = read_yaml(PRESETS / f"{preset}.yaml")
    if command not in sections:
        raise UserError(f"`recognizer {command}` has no recipe for a {preset} model. Give --model a compact one.")
    layers = [sections["train"]] if inherited is None else [sections["train"], inherited, sections[command]]
    recipe = load_settings(Recipe, *layers, overrides=overrides)
    if bool(recipe.adaptation) != (command == "adapt"):
        raise UserError("`recognizer adapt` needs the adaptation settings, and no other command takes them.")
    return recipe


def control_settings(preset: str, inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that make a run from scratch a fair match for fine-tuning a model with `inherited` ones."""
    return {**inherited, "augmentation": load_recipe(preset, (), inherited).augmentation.model_dump(mode="json")}
