import csv
import io
import json

import pytest

from recognizer.formats import read_dataset
from synthgen.common.errors import UserError

TEXTS = ["NA", "007", '"Yes", he said; «é»', "=1+1", '"quoted"', "a\\b <i>"]
ROWS = [[f"{number}.png", text] for number, text in enumerate(TEXTS)]
HEADER = ["file_name", "text"]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def labels(path):
    """The texts by their image's grey level."""
    return {int(record.image()[0, 0]): record.text for record in read_dataset(path).records}


@pytest.fixture
def folder(tmp_path, write):
    for number in range(len(TEXTS)):
        write(tmp_path / "images" / f"{number}.png", number)
    return tmp_path


TABLES = {
    "clean.csv": table([HEADER, *ROWS]),
    "semicolons.csv": table([["File Name", " TEXT"], *ROWS], ";").encode("utf-8-sig"),
    "titled.csv": table([["My letters, 1880", ""], [], HEADER, ["", ""], *ROWS, [], HEADER]).encode("cp1252"),
    "headless.csv": table(ROWS),
    "reordered.csv": table([["ID", "Transcription", "Notes", "Image"], *(["x", t, "a\nb", n] for n, t in ROWS)]),
    "windows paths.csv": table([HEADER, *([f"C:\\old\\{name.upper()}", text] for name, text in ROWS)]),
    "spreadsheet.tsv": table([HEADER, *ROWS], "\t"),
    "script.tsv": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "unicode text.txt": table([HEADER, *ROWS], "\t").encode("utf-16"),
    "metadata.jsonl": "\n".join(json.dumps({"file_name": f"images/{name}", "text": text}) for name, text in ROWS),
    "symbols.txt": "\n".join(f"{n} {' '.join(c.replace(' ', '<space>') for c in t)}" for n, t in enumerate(TEXTS)),
    "words.txt": "\n".join(f"images/{name} {text}" for name, text in ROWS),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_kind_of_table_gives_the_same_records(folder, write, name):
    file = write(folder / name, TABLES[name])
    assert labels(folder) == labels(file) == dict(enumerate(TEXTS))


def test_a_quotation_that_spans_rows_of_a_tsv_swallows_none(folder, write):
    write(folder / "lines.tsv", '0.png\t"It began\n1.png\tand went on\n2.png\tand ended."\n')
    assert labels(folder) == {0: '"It began', 1: "and went on", 2: 'and ended."'}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "file,text\n0.png,one, two\n", "row of 0.png .* more than 2 cells"),
        ("a.csv", 'file,text\n0.png,"one\n1.png,two\n', "unclosed quotation mark"),
        ("a.csv", "colour,size\nred,4\n", "Head them file_name and text"),
        ("a.csv", "file_name,author\n0.png,Ann\n", "Head them file_name and text"),
        ("a.jsonl", '{"file_name": "0.png", "text": ["one", "two"]}', "Line 1 of .* has a list"),
        ("a.xml", "\n<?xml version='1.0'?><PcGts/>", "unreadable XML files"),
        ("a.csv", "file,text,split\n0.png,one,fold3\n", "'fold3'. Write train, valid or test"),
        ("a.jsonl", '{"file_name": "0.png", "text": "one"}\n{"file_name"', "Line 2 of .* is not JSON"),
        ("a.jsonl", '{"file_name": "0.png"}', "Line 1 of .* lacks"),
        ("notes.txt", "nothing to see", "images but no transcriptions"),
    ],
)
def test_a_table_that_cannot_be_read_for_certain_is_refused(folder, write, name, content, message):
    write(folder / name, content)
    with pytest.raises(UserError, match=message):
        read_dataset(folder)


def test_columns_give_splits_and_groups(folder, write):
    write(folder / "a.csv", "file,text,Split,Writer ID\n0,a,Validation,w1\n1,b,,\n2,c,TEST,w2\n")
    found = [(record.split, record.group) for record in read_dataset(folder).records]
    assert found == [("valid", "w1"), ("train", "images/1"), ("test", "w2")]


def test_a_missing_image_is_not_replaced_by_a_namesake(tmp_path, write, caplog):
    for name, grey in {"a/1.png": 1, "b/1.png": 2, "b/2.png": 3}.items():
        write(tmp_path / name, grey)
    write(tmp_path / "a.csv", "file,text\na/2.png,lost\n1.png,ambiguous\nb/1.png,found\nb/1.png,found\nb/2,a\nb/2,b")
    assert labels(tmp_path) == {2: "found"}
    assert "has namesakes (2): a/2.png in a.csv, 1.png in a.csv" in caplog.text
    assert "one table gives different texts (1): b/2.png" in caplog.text


def test_a_pylaia_dataset_with_its_splits_and_side_files(tmp_path, write):
    for grey, split in enumerate(["train", "val", "test"]):
        write(tmp_path / "images" / split / "1.jpg", 100 * grey)
        write(tmp_path / f"{split}.txt", f"{split}/1 {' '.join(split)} <space> x\n")
        write(tmp_path / f"{split}_text.txt", f"{split}/1 {split} x\n")
        write(tmp_path / f"{split}_ids.txt", f"{split}/1\n")
    write(tmp_path / "syms.txt", "<ctc> 0\n1 1\nx 2\n")
    write(tmp_path / "notes.csv", "colour,size\n")
    found = {record.split: (record.text, record.image()[0, 0]) for record in read_dataset(tmp_path).records}
    assert found == {"train": ("train x", 0), "valid": ("val x", 100), "test": ("test x", 200)}
    assert not read_dataset(tmp_path / "val.txt").has_splits


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", [".gt.txt", ".txt"])
def test_pairs_in_any_encoding(tmp_path, write, encoding, suffix):
    for grey, (name, text) in enumerate({"a.1.png": "café\tau  lait\r\n", "b.bin.png": "two\r\n\r\nlines"}.items()):
        write(tmp_path / name, grey)
        write(tmp_path / name.replace(".bin", "").replace(".png", suffix), text.encode(encoding))
    assert labels(tmp_path) == {0: "café au lait", 1: "two\nlines"}


def test_pairs_that_are_incomplete_are_counted_and_named(tmp_path, write, caplog):
    for name in ("10", "9", "unlabelled", "empty"):
        write(tmp_path / f"{name}.png", 0)
    for name in ("10", "9", "lonely", "broken", "._9"):
        write(tmp_path / f"{name}.gt.txt", "text")
    write(tmp_path / "empty.gt.txt", "\u200b\n")
    write(tmp_path / "broken.png", "not an image")
    assert [record.id for record in read_dataset(tmp_path).records] == ["9", "10"]
    for tally in ("transcription (1): unlabelled.png", "image (1): lonely.gt.txt", "(1): empty.png", "broken.png is"):
        assert tally in caplog.text


def test_folders_give_splits_unless_one_is_named_outright(tmp_path, write):
    for name in ("1", "test/1"):
        write(tmp_path / f"{name}.png", 0)
        write(tmp_path / f"{name}.gt.txt", "text")
    assert read_dataset(tmp_path).split_sizes == {"train": 1, "valid": 0, "test": 1}
    assert not read_dataset(tmp_path / "test").has_splits


def test_real_samples(real_data):
    assert len(read_dataset(real_data / "formats" / "pairs").records) == 5
    assert read_dataset(real_data / "formats" / "pylaia").records[0].text == "resolution"
