"""The settings under `training`."""

from pydantic import Field

from synthgen.settings import Settings

MACHINE_SETTINGS = {
    "workers",
    "checkpoint_seconds",
    "micro_batch",
    "compile",
    "cache_megabytes",
}  # may change on resume


class LoopConfig(Settings):
    """What the trainer needs to know, whatever the network."""

    batch_size: int = Field(default=16, ge=1, le=4096, description="Examples in each step, for each torchrun process.")
    micro_batch: int | None = Field(
        default=None, ge=1, description="Most examples in one forward pass. Fewer need less memory."
    )
    compile: bool = Field(default=False, description="Whether to run the network through `torch.compile`.")
    freeze_batch_norm: bool = Field(
        default=False,
        description="Whether batch norms use their stored statistics in training, as in reading.",
    )
    validations: int = Field(
        default=4, ge=1, description="How often a run validates, evenly spaced, the last at its end."
    )
    checkpoint_seconds: float = Field(default=20.0, ge=0, description="Seconds between checkpoints.")
    workers: int | None = Field(
        default=None,
        ge=0,
        le=256,
        description="Processes that load data. By default, none on a CPU and several on a GPU.",
    )


class TrainingConfig(LoopConfig):
    """The loop's settings, with those of a run on lines of handwriting."""

    length: float = Field(
        default=1800.0,
        gt=0,
        description="By default, a run sees this many lines times the square root of its stored lines.",
    )
    max_valid_lines: int = Field(
        default=5000, ge=1, description="A larger validation set is sampled down to this many lines."
    )
    holdout: float = Field(
        default=0.0,
        ge=0,
        le=0.4,
        description="Share of the lines set aside for validation, in whole pages, if the data has no splits.",
    )
    settling_lines: int = Field(
        default=512,
        ge=0,
        le=100_000,
        description="Undistorted training lines on which batch norm is recalibrated after training.",
    )
    blending: float = Field(
        default=0.0,
        ge=0,
        le=100,
        description="Weights are averaged with the starting model's until this percentage of the text read changes.",
    )
    distort_first_use: bool = Field(
        default=False, description="Whether stored lines are augmented in the first epoch too. Later epochs always are."
    )
    cache_megabytes: float = Field(
        default=1000.0, ge=0, description="Memory in which each process keeps prepared lines, at about 13 kB a line."
    )
