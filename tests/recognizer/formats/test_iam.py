import shutil
import tarfile
import zipfile

import pytest
from PIL import Image

from recognizer.formats import import_dataset, read_dataset
from synthgen.common.errors import UserError

FORMS = {"a01-000u": "train", "b02-001": "validation", "c03-002a": "test", "d04-003": None}


def make_iam(folder, write, width=1750):
    rows = ["# format: a01-000u-00 ok 154 19 408 746 1663 91 A|comment"]
    for writer, (form, split) in enumerate(FORMS.items()):
        write(
            folder / "xml" / f"{form}.xml",
            f"""<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE form SYSTEM "form-metadata.dtd">
            <form id="{form}" writer-id="{writer:03}">
              <machine-printed-part><machine-print-line text="The prompt"/></machine-printed-part>
              <handwritten-part>
                <line id="{form}-00" segmentation="ok" text="&amp;quot;Yes, A &amp; B"><word text="Yes"/></line>
                <line id="{form}-01" segmentation="err" text="It ends."/>
              </handwritten-part></form>""",
        )
        rows += [f'{form}-00 ok 1 2 3 4 5 6 "|Yes|,|A|&|B', f"{form}-01 err 1 2 -1 -1 -1 -1 It|ends|."]
        (folder / "lines" / form[:3] / form).mkdir(parents=True)
        for line in range(2):
            Image.new("L", (width, 60 + line), writer).save(folder / "lines" / form[:3] / form / f"{form}-0{line}.png")
        if split:
            write(folder / "splits" / f"{split}.uttlist", f"{form}\r\n")
    write(folder / "ascii" / "lines.txt", "\r\n".join(rows))
    return folder


@pytest.fixture
def iam(tmp_path, write):
    return make_iam(tmp_path / "iam", write)


def pack(iam, folder):
    folder.mkdir(exist_ok=True)
    for part in ("lines", "xml", "ascii"):
        with tarfile.open(folder / f"{part}.tgz", "w:gz") as tar:
            tar.add(iam / part, "../outside")
    with zipfile.ZipFile(folder / "splits.zip", "w") as zipped:
        for file in (iam / "splits").iterdir():
            zipped.write(file, f"splits/{file.name}")
    return folder


def test_labels_splits_and_writers(iam):
    dataset = read_dataset(iam)
    assert dataset.split_sizes == {"train": 2, "valid": 2, "test": 2}
    assert len(dataset.records) == 6
    first, marked_err = dataset.split("valid")
    assert (first.id, first.text, first.group, first.page) == ("b02-001-00", '"Yes, A & B', "001", "b02-001")
    assert first.metadata == {"tokenised": '" Yes , A & B'}
    assert marked_err.text == "It ends."
    assert first.image()[0, 0] == 1


def test_every_way_of_unpacking_gives_the_same_data(iam, tmp_path):
    flat, nested = tmp_path / "flat", tmp_path / "nested"
    for part in iam.iterdir():
        shutil.copytree(part, flat, dirs_exist_ok=True)
        shutil.copytree(part, nested / "download" / part.name / part.name)
    packed = pack(iam, tmp_path / "packed")
    before = set(tmp_path.rglob("*"))
    datasets = [read_dataset(folder) for folder in (iam, flat, nested, packed)]
    assert len({(dataset.fingerprint, str(dataset.records[0].metadata)) for dataset in datasets}) == 1
    assert set(tmp_path.rglob("*")) == before


def test_names_in_capitals_and_old_line_ends_change_nothing(iam):
    before = [(record.text, record.split, record.metadata) for record in read_dataset(iam).records]
    (iam / "ascii/lines.txt").write_bytes((iam / "ascii/lines.txt").read_bytes().replace(b"\n", b""))
    for name in ("ascii/lines.txt", "xml/a01-000u.xml", "splits/train.uttlist"):
        (iam / name).rename((iam / name).with_name((iam / name).name.upper()))
    assert [(record.text, record.split, record.metadata) for record in read_dataset(iam).records] == before


def test_an_interrupted_unpacking_is_completed_from_the_archive(iam):
    whole = read_dataset(iam).fingerprint
    pack(iam, iam)
    shutil.rmtree(iam / "lines" / "c03")
    assert read_dataset(iam).fingerprint == whole


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("lines", r"lacks the line images \(lines.tgz\).*fki.tic"),
        ("xml", r"lacks the transcriptions \(xml.tgz\)"),
        ("splits", r"lacks the lists .*openslr"),
        ("splits/test.uttlist", "lacks the lists"),
        ("lines/b02", "lacks 2 of IAM's line images: b02-001-00"),
        ("xml/b02-001.xml", "1 IAM forms: b02-001"),
    ],
)
def test_a_partial_download_says_what_is_missing(iam, tmp_path, lost, message):
    (iam / lost).rename(tmp_path / "lost")
    with pytest.raises(UserError, match=message):
        read_dataset(iam)


def test_without_lines_txt_only_the_tokenised_labels_are_missing(iam, caplog):
    shutil.rmtree(iam / "ascii")
    assert [record.metadata for record in read_dataset(iam).records] == [{}] * 6
    assert "ascii.tgz" in caplog.text


@pytest.mark.parametrize("archive", ["lines.tgz", "splits.zip"])
def test_a_broken_download_is_named(iam, tmp_path, archive):
    file = pack(iam, tmp_path / "packed") / archive
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(UserError, match=f"{archive} is damaged"):
        read_dataset(file.parent)


@pytest.mark.parametrize("name", ["absent", "empty", "pairs"])
def test_insisting_on_iam_says_where_to_get_it(tmp_path, write, name):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "pairs" / "1.png", 0)
    write(tmp_path / "pairs" / "1.gt.txt", "one")
    with pytest.raises(UserError, match=r"lines\.tgz.*https://"):
        import_dataset(tmp_path / name, tmp_path / "out", format="iam")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("width", "ending"), [(1750, "the XML"), (875, "150 dpi copy"), (500, "rescaled copy")])
def test_the_convention_names_the_resolution_of_a_copy(tmp_path, write, width, ending):
    convention = read_dataset(make_iam(tmp_path, write, width)).convention
    assert convention.startswith("IAM, not the full RWTH split")
    assert convention.endswith(ending)


def test_the_real_split_sizes_and_label_lengths(real_data):
    dataset = read_dataset(real_data / "iam")
    assert dataset.split_sizes == {"train": 6482, "valid": 976, "test": 2915}
    assert dataset.convention.startswith("IAM, RWTH split")
    assert sum(len(record.text) for record in dataset.split("test")) == 123_090
    assert sum(len(record.metadata["tokenised"]) for record in dataset.split("test")) == 125_616
