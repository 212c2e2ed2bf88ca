import pytest

from recognizer.formats import read_dataset
from tests.recognizer.formats.xml.drawn_page import scan


@pytest.fixture
def read(tmp_path, write):
    def read(xml, image=None, choices=None, **options):
        (image or scan()).save(tmp_path / "scan.png", **options)
        return read_dataset(write(tmp_path / "scan.xml", xml).parent, choices=choices).records

    return read
