"""Where sources disagree nothing is guessed, and each way to choose works."""

import io
import os
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from recognizer.cli import main
from recognizer.formats import DataChoices, archives, read_dataset
from synthgen.common.errors import UserError


@pytest.fixture
def folder(tmp_path, write):
    for number in range(3):
        write(tmp_path / "data" / f"line {number}.png", number)
    return tmp_path / "data"


def texts(path, **choices):
    return [record.text for record in read_dataset(path, choices=DataChoices(**choices)).records]


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "file,text,ground_truth\nline 0.png,tlie,the\n"),
        ("a.jsonl", '{"file": "line 0.png", "text": "tlie", "ground_truth": "the"}'),
    ],
)
def test_two_columns_of_labels(folder, write, name, content):
    write(folder / name, content)
    with pytest.raises(UserError, match=r"'text' and 'ground_truth'.*--column"):
        read_dataset(folder)
    assert texts(folder, column="Ground Truth") == ["the"]
    write(folder / name, content.replace("tlie", "the"))
    assert texts(folder) == ["the"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "line 0.png,tlie"), ("a.txt", "line 0\ttlie"), ("line 0.gt.txt", "tlie")]
)
def test_two_files_of_labels(folder, write, name, content):
    write(folder / name, content)
    write(folder / "b.csv", "line 0.png,the\nline 1.png,end")
    with pytest.raises(UserError, match=r"give line 0.png different texts.*--labels-from"):
        read_dataset(folder)
    assert texts(folder, labels_from=["b.csv"]) == ["the", "end"]
    write(folder / name, content.replace("tlie", "the"))
    assert texts(folder) == ["the", "end"]


def test_a_column_of_corrections_is_not_passed_over(folder, write):
    with pytest.raises(UserError, match="'text' and 'Corrected text'"):
        read_dataset(write(folder / "a.csv", "file,text,Corrected text\nline 0.png,tlie,the"))


@pytest.mark.parametrize("gap", ["\t", " "])
def test_names_with_spaces_and_a_table_of_boxes(folder, write, gap):
    write(folder / "gt.txt", f"line 0.png{gap}one two\nline 1.png{gap}three")
    write(folder / "coords.txt", "line 0.png\t2,3,20,30\t22,3,40,30\nline 1.png\t2,3,20,30\t22,3,40,30")
    assert texts(folder) == ["one two", "three"]


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["Dvořák", "příliš", "č"], "cp1250"),
        (["Łódź"], "cp1250"),
        (["Αθήνα", "ή"], "cp1253"),
        (["Москва"], "cp1251"),
        (["très", "è", "Mézières"], "cp1252"),
        (["Müllerstraße"], "cp1252"),
        (["Søren på øen"], "cp1252"),
        (["le café à côté"], "mac-roman"),
        (["reunirán", "oftalmólogo"], "cp1252"),  # other code pages split these at a sign, into commoner words
        (["col·lecció", "3 m²"], "cp1252"),
        (["yapmayacağız", "bacağının"], "cp1254"),
        (["المعركة", "قصة وكتب"], "cp1256"),  # in Mac Roman these are mostly signs
        (["примере", "принято"], "koi8-r"),
        (["años", "la reunión"], "mac-roman"),
        (["la città", "più"], "cp850"),
        (["don’t", "“Hello” yes—no", "£5 6s"], "cp1252"),
    ],
)
def test_short_labels_in_a_code_page(folder, write, labels, encoding):
    for number, text in enumerate(labels):
        write(folder / f"line {number}.gt.txt", text.encode(encoding))
    assert texts(folder) == labels


@pytest.mark.parametrize(("text", "encoding"), [("Abzulösen", "mac-roman"), ("seqüestrada", "mac-roman")])
def test_a_code_page_is_not_taken_just_for_being_common(folder, write, text, encoding):
    write(folder / "line 0.gt.txt", text.encode(encoding))
    with pytest.raises(UserError, match="Pass --encoding"):
        read_dataset(folder)


def test_a_code_page_that_cannot_be_told_is_asked_for(folder, write, tmp_path):
    write(folder / "line 0.gt.txt", "Vřeščov".encode("cp1250"))
    write(folder / "line 1.gt.txt", "été")
    with pytest.raises(UserError, match=r"'Vøešèov' \(in cp1252\) or 'Vřeščov' \(in cp1250\). Pass --encoding"):
        read_dataset(folder)
    result = CliRunner().invoke(main, ["import", str(folder), "--out", str(tmp_path / "out"), "--encoding", "cp1250"])
    assert result.exit_code == 0, result.output
    assert texts(tmp_path / "out") == ["Vřeščov", "été"]


def test_all_that_is_left_out_can_be_listed(folder, write, caplog):
    write(folder / "a.csv", "line 0.png,one\n" + "".join(f"lost{number}.png,text\n" for number in range(9)))
    texts(folder)
    assert "and 4 more (see --list-left-out)" in caplog.text
    texts(folder, list_left_out=True)
    assert "\n  lost8.png in a.csv" in caplog.text


def test_parquet_files_from_the_hub(folder, tmp_path):
    image = {"bytes": (folder / "line 2.png").read_bytes(), "path": None}
    for split in ("train", "test"):
        table = pa.table({"image": [image], "text": [f"for {split}"], "writer": [7]})
        pq.write_table(table, tmp_path / f"{split}-00000-of-00001-9f2c.parquet")
    found = [(r.text, r.split, r.writer, r.image()[0, 0]) for r in read_dataset(tmp_path).records]
    assert found == [("for test", "test", "7", 2), ("for train", "train", "7", 2)]


def test_an_archive_is_read_as_it_is_and_writes_nothing_outside_its_folder(folder, write, tmp_path):
    members = {"../a\\0.png": (folder / "line 0.png").read_bytes(), "/a/0.gt.txt": "one", "__MACOSX/._0.gt.txt": "x"}
    archive = write(tmp_path / "export.zip", zipped(members))
    assert texts(archive) == ["one"]
    assert [path.name for path in archives.unpacked(archive).parent.iterdir()] == ["export"]
    (archives.unpacked(archive) / "a" / "0.png").unlink()
    assert texts(archive) == ["one"]
    with pytest.raises(UserError, match="cannot be unpacked"):
        read_dataset(write(archive, archive.read_bytes()[:100]))


def test_an_archive_that_grows_too_much_is_refused(tmp_path, write, monkeypatch):
    monkeypatch.setattr(archives, "SMALL_BYTES", 1000)
    with pytest.raises(UserError, match="past the limit"):
        read_dataset(write(tmp_path / "export.zip", zipped({"0.png": bytes(1_000_000)})))


def test_linked_folders_and_names_that_are_not_utf_8(folder, write, tmp_path):
    name = os.fsdecode(b"\xe9t\xe9")
    write(tmp_path / "elsewhere" / f"{name}.png", 0)
    write(tmp_path / "elsewhere" / f"{name}.gt.txt", "summer")
    for link, target in {"linked": tmp_path / "elsewhere", "again": tmp_path / "elsewhere", "loop": tmp_path}.items():
        (folder / link).symlink_to(target)
    result = CliRunner().invoke(main, ["import", str(folder), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    assert [(r.id, r.text) for r in read_dataset(tmp_path / "out").records] == [("again/\\xe9t\\xe9", "summer")]
