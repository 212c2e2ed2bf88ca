"""Ground truth in outside formats, read into records."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recognizer.formats.detection import read_dataset
    from recognizer.formats.importing import import_dataset

__all__ = ["FORMATS", "import_dataset", "read_dataset"]

# In the order in which they are tried.
FORMATS = ("shards", "iam", "page", "alto", "pairs", "table", "pylaia")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` can list the formats without waiting for NumPy.
    if name == "read_dataset":
        from recognizer.formats.detection import read_dataset

        return read_dataset
    if name == "import_dataset":
        from recognizer.formats.importing import import_dataset

        return import_dataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
