"""What a user decides where ground truth is ambiguous or doubtful. `--help` imports this, so it stays light."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from synthgen.common.errors import UserError

NO_SPLIT = "none"


@dataclass(frozen=True)
class DataChoices:
    """The options of every command that takes DATA, for `read_dataset`.

    Args:
        encoding: Of tables and text files that are not Unicode, such as "cp1250". None works it out, or refuses.
        labels_from: Patterns such as "gt.txt" or "page/*". Labels come only from files that match one.
        column: The heading of the labels in tables.
        split_names: What a folder, a table or a cell means, by its name: "train", "valid", "test" or "none".
        accept_machine_text: Take text in XML that is marked as a machine's, or as not yet corrected.
        keep_struck_text: Keep words in labels that XML marks as struck through.
        trust_coordinates: Keep pages whose lines do not seem to lie on their writing.
        list_left_out: Name all that is left out, and not only the first few.

    Example:
        read_dataset("letters/", choices=DataChoices(encoding="cp1250", column="ground_truth"))
    """

    encoding: str | None = None
    labels_from: Sequence[str] = ()
    column: str | None = None
    split_names: Mapping[str, str] = field(default_factory=dict)
    accept_machine_text: bool = False
    keep_struck_text: bool = False
    trust_coordinates: bool = False
    list_left_out: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "ascii").name)
        except LookupError:
            raise UserError(f"There is no encoding called {self.encoding!r}. Give one such as cp1250.") from None
        for name, split in self.split_names.items():
            if not name or split not in ("train", "valid", "test", NO_SPLIT):
                raise UserError("Write --split-name as NAME=train, NAME=valid, NAME=test or NAME=none.")

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Make these the choices for all data that the block reads, however deep in a command that happens."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[DataChoices] = ContextVar("data choices")


def current_choices() -> DataChoices:
    return _CURRENT.get(None) or DataChoices()
