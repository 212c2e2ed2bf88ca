"""The `recognizer` command. Each module parses options, and imports the library only when its command runs."""

import click

from recognizer.cli import (
    adapt,
    attention,
    evaluate,
    export,
    fewshot,
    finetune,
    finetune_layout,
    fuse,
    import_,
    onnx,
    read,
    review,
    search,
    train,
    train_lm,
)
from synthgen.common.console import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="synthgen-recognizer")
def main() -> None:
    """Read handwriting, and train models that read it."""


main.add_command(read.read)
main.add_command(review.review)
main.add_command(search.search)
main.add_command(export.export)
main.add_command(import_.import_)
main.add_command(train.train)
main.add_command(finetune.finetune)
main.add_command(finetune_layout.finetune_layout)
main.add_command(adapt.adapt)
main.add_command(evaluate.evaluate)
main.add_command(fewshot.fewshot)
main.add_command(attention.attention)
main.add_command(train_lm.train_lm)
main.add_command(fuse.fuse)
main.add_command(onnx.export_onnx)
main.add_command(onnx.quantize)
