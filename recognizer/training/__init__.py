"""Training, fine-tuning and adapting. The slow imports wait for a call, and count towards its `minutes`."""

import time
from pathlib import Path
from typing import Any

from recognizer.training.run_options import Paths, RunOptions, listed

__all__ = ["RunOptions", "adapt", "finetune", "train"]


def train(
    data: Paths,
    out: str | Path,
    options: RunOptions | None = None,
    lines: int | None = None,
    preset: str = "compact",
) -> dict[str, Any]:
    """Train a new model, or resume its run.

    Args:
        data: One or more datasets. "synth:" or "synth:CONFIG.yaml" stands for synthetic lines made on the fly.
        out: The folder for the model.
        options: The length of the run, its seed, device and settings.
        lines: Learn from only this many lines, chosen by the seed.
        preset: The name of the network and its recipe.

    Returns:
        The content of the run's run.json.

    Example:
        >>> train("synth:", "runs/pretrained", RunOptions(minutes=5))
    """
    started = time.monotonic()
    from recognizer.training.plan import plan_training
    from recognizer.training.supervised import SupervisedRun

    plan = plan_training(listed(data), preset, lines, options or RunOptions())
    return SupervisedRun(plan, Path(out), started).carry_out().as_dict()


def finetune(
    data: Paths,
    out: str | Path,
    model: str | Path | None = None,
    lines: int | None = None,
    options: RunOptions | None = None,
) -> dict[str, Any]:
    """Train a copy of a model on transcribed lines, with synthetic ones mixed in.

    Args:
        data: One or more datasets of transcribed lines or pages.
        out: The folder for the new model.
        model: "general" (the default), "synthetic" or a model's folder.
        lines: Learn from only this many lines, chosen by the seed.
        options: The length of the run, its seed, device and settings.

    Returns:
        The content of the run's run.json.

    Example:
        >>> finetune("letters/", "runs/letters")["cer_after"]
    """
    started = time.monotonic()
    from recognizer.training.plan import plan_from_model
    from recognizer.training.supervised import SupervisedRun

    plan = plan_from_model(listed(data), model, lines, options or RunOptions(), "finetune")
    return SupervisedRun(plan, Path(out), started).carry_out().as_dict()


def adapt(
    images: Paths, out: str | Path, model: str | Path | None = None, options: RunOptions | None = None
) -> dict[str, Any]:
    """Train a copy of a model on its own readings of lines or pages. No label is used.

    Args:
        images: Scans, folders of them, or datasets.
        out: The folder for the new model.
        model: "general" (the default), "synthetic" or a model's folder.
        options: The length of the run, its seed, device and settings.

    Returns:
        The content of the run's run.json. Its "adapted" is False if the model read too badly, and was saved unchanged.

    Example:
        >>> adapt(["scans/"], "runs/adapted", options=RunOptions(minutes=10))
    """
    started = time.monotonic()
    from recognizer.training.unlabelled import AdaptationRun, plan_adaptation

    options = options or RunOptions()
    plan = plan_adaptation(listed(images), model, options)
    if not (options.minutes or options.steps):
        started = time.monotonic()  # finding the lines of large scans could use up the default time
    return AdaptationRun(plan, Path(out), started).carry_out().as_dict()
