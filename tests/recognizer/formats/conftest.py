import numpy as np
import pytest
from PIL import Image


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
