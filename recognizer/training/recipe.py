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
from recognizer.training.optimizer import OptimizerConfig
from recognizer.training.schedules.curriculum import Stage
from synthgen.common.errors import UserError
from synthgen.settings import Settings, load_settings, read_yaml

PRESETS = Path(__file__).parents[1] / "presets"


class TrainingConfig(Settings):
    batch_size: int = Field(default=16, ge=1, le=4096, description="of each process under torchrun")
    micro_batch: int | None = Field(default=None, ge=1, description="most lines in one pass; fewer need less memory")
    compile: bool = Field(default=False, description="use torch.compile")
    validations: int = Field(default=4, ge=1, description="evenly spaced; the last is at the end")
    max_valid_lines: int = Field(default=5000, ge=1, description="a larger validation set is sampled")
    holdout: float = Field(
        default=0.0, ge=0, le=0.4, description="share set aside, in whole pages, where DATA has no splits"
    )
    settling_lines: int = Field(
        default=512, ge=0, le=100_000, description="clean stored lines that set the batch norms at the end"
    )
    blending: float = Field(
        default=0.0, ge=0, le=100, description="percent by which going back toward the start may change their readings"
    )
    checkpoint_seconds: float = Field(default=20.0, ge=0)
    workers: int | None = Field(
        default=None, ge=0, le=256, description="processes that load lines; by default chosen for the device"
    )


class SyntheticConfig(Settings):
    share: float | None = Field(
        default=None, ge=0, lt=1, description="of each batch; by default more when real lines are few"
    )
    generator: str | None = Field(default=None, description="config file of the lines that fine-tuning mixes in")
    uses: int = Field(default=1, ge=1, le=16, description="of each drawn line; all but the first are distorted")


class AdaptationConfig(Settings):
    round_steps: int = Field(default=96, ge=1, description="between readings")
    round_lines: int = Field(default=1024, ge=1, description="read for each round")
    min_confidence: float = Field(default=0.35, ge=0, le=1, description="of a reading that is learnt from")
    min_share: float = Field(default=0.25, ge=0, le=1, description="of such readings, or the model is left as it is")
    max_share: float = Field(default=0.9, gt=0, le=1, description="of a round's readings; the least confident go")
    teacher_share: float = Field(default=0.75, gt=0, le=1, description="of trained weights, in the network that reads")
    max_lines: int = Field(default=10_000, ge=1, description="taken from the scans")


class Recipe(Settings):
    network: NetworkConfig
    preparation: PreparationConfig = PreparationConfig()
    augmentation: AugmentConfig = AugmentConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    training: TrainingConfig = TrainingConfig()
    synthetic: SyntheticConfig = SyntheticConfig()
    splicing: SplicingConfig = SplicingConfig()
    adaptation: AdaptationConfig | None = None
    language_model: bool = True
    curriculum: tuple[Stage, ...] = Field(default=(), description="the passages that a paragraph reader learns from")
    encoder_from: str | None = Field(default=None, description="mdlstm-ctc model that mdlstm-attention starts from")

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
            raise ValueError("a model that reads paragraphs uses each drawn one once. Leave synthetic.uses at 1")
        return self

    @model_validator(mode="after")
    def _splicing_is_for_ctc(self) -> Self:
        if self.splicing.share and not issubclass(ARCHITECTURES[self.network.architecture], CtcRecognizer):
            raise ValueError("only a CTC model can cut lines into characters. Leave splicing.share at 0")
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
