from functools import cache

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Archives and corpora are copied there."""
    for module in ("archives", "splits.safe_corpus"):
        monkeypatch.setattr(f"recognizer.formats.{module}.cache_dir", cache(tmp_path_factory.mktemp))


@pytest.fixture
def write():
    """Write text, bytes or a plain image whose grey level tells it from the others."""

    def write(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            Image.fromarray(np.full((16, 40), content, np.uint8)).save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
