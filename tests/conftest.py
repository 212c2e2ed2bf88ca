import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real handwriting, which is not part of the project."""
    folder = os.environ.get("HANDWRITING_DATA")
    if not folder:
        pytest.skip("HANDWRITING_DATA does not name a folder of real handwriting")
    return Path(folder)
