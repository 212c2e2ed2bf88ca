"""Ground truth in outside formats, read into records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recognizer.formats.choices import DataChoices

if TYPE_CHECKING:
    from recognizer.formats.detection import read_dataset, read_datasets, read_pages
    from recognizer.formats.importing import import_dataset

__all__ = ["FORMATS", "DataChoices", "import_dataset", "read_dataset", "read_datasets", "read_pages"]

FORMATS = ("shards", "iam", "page", "alto", "pairs", "table", "pylaia", "parquet")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` can list the formats without waiting for NumPy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'importing' if name == 'import_dataset' else 'detection'}"), name)
