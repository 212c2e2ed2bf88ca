"""The options of every command that takes DATA."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from recognizer.formats.choices import DataChoices

Command = Callable[..., None]

_TRUST = click.option("--trust-coordinates", is_flag=True, help="Keep XML pages whose lines seem to miss the writing.")
_OPTIONS = (
    click.option("--encoding", metavar="NAME", help="Of labels that are not Unicode, such as cp1250."),
    click.option("--labels-from", multiple=True, metavar="PATTERN", help="Take labels from these files. Repeatable."),
    click.option("--column", metavar="HEADING", help="The column of a table that holds the labels."),
    click.option(
        "--split-name",
        "split_names",
        multiple=True,
        metavar="NAME=SPLIT",
        callback=lambda _, __, values: dict(value.rpartition("=")[::2] for value in values),
        help="What a name means: train, valid, test or none. Repeatable.",
    ),
    click.option("--accept-machine-text", is_flag=True, help="Take XML text that is not marked as corrected."),
    click.option("--keep-struck-text", is_flag=True, help="Keep struck-through words in labels."),
    _TRUST,
    click.option("--list-left-out", is_flag=True, help="Name everything that is left out."),
)


def data_choices(command: Command) -> Command:
    """Add the options, and apply them while the command runs. The command itself gets no new argument."""
    return _applying(command, *_OPTIONS)


def trust_coordinates_option(command: Command) -> Command:
    """The one of them that matters to a command that takes only lines from XML."""
    return _applying(command, _TRUST)


def _applying(command: Command, *options: Callable[[Command], Command]) -> Command:
    @wraps(command)
    def with_choices(*args: Any, **values: Any) -> None:
        chosen = {field.name: values.pop(field.name) for field in fields(DataChoices) if field.name in values}
        with DataChoices(**chosen).applied():
            command(*args, **values)

    decorated: Command = with_choices
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
