"""Labelled lines with splits: IAM, or else a stand-in in fonts that training never uses."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import synthgen
from pipelines.job import Job, Split
from pipelines.stage import call
from synthgen.shards import Row, encode_png, write_dataset

log = logging.getLogger(__name__)

SEED_OFFSET = 2  # pretraining's lines use the seed itself, and its validation lines the next one
CONVENTION = "synthetic labels, from the same corpus as the language model"


def run(job: Job, folder: Path) -> None:
    if job.has_iam or job.profile.stand_in is None:
        call("recognizer", "import", job.params.iam.absolute(), format="iam", out=job.real_lines)
        return
    log.info("No IAM folder was given, so synthetic lines stand in for it.")
    generator = synthgen.Generator(fonts=job.profile.held_out_fonts, seed=job.profile.seed + SEED_OFFSET)
    info = {"stand_in": True, "synthetic": False, "convention": CONVENTION}  # trained on as real lines are
    write_dataset(job.real_lines, _rows(generator, job.profile.stand_in), info)


def _rows(generator: "synthgen.Generator", sizes: Mapping[Split, int]) -> Iterator[Row]:
    splits = [split for split, size in sizes.items() for _ in range(size)]
    for index, split in enumerate(splits):
        sample = generator[index]
        yield Row(f"stand-in-{index:05d}", encode_png(sample.image), sample.text, split)
