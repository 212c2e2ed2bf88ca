import pickle
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from recognizer.formats import import_dataset, read_dataset
from synthgen.cli import main
from synthgen.common.errors import UserError
from synthgen.shards import MANIFEST, Row, write_dataset


@pytest.fixture
def data(tmp_path, write):
    rows = ["file,text,split,writer,page"]
    for number in range(45):
        write(tmp_path / "data" / f"{number}.{'jpg' if number % 2 else 'tif'}", number)
        rows.append(f"{number},line {number},{['train', 'valid', 'test'][number % 3]},w{number % 4},p{number // 9}")
    return write(tmp_path / "data" / "lines.csv", "\n".join(rows)).parent


def contents(records):
    return [(r.id, r.text, r.split, r.group, r.page, r.metadata, r.encoded()) for r in records]


def test_an_import_loses_nothing(data, tmp_path, capsys):
    original, copy = read_dataset(data), import_dataset(data, tmp_path / "out")
    assert capsys.readouterr().out.split()[::3] == ["train", "valid", "test", "total"]
    copy = pickle.loads(pickle.dumps(copy))
    assert contents(copy.records) == contents(original.records)
    assert contents(copy.split("valid")[2:]) == contents(original.split("valid")[2:])
    assert contents([copy.records[-1]]) == contents([original.records[-1]])
    assert (copy.fingerprint, copy.convention) == (original.fingerprint, original.convention)


def test_the_fingerprint_follows_the_content_and_not_the_place(data, tmp_path, write):
    before = read_dataset(data).fingerprint
    moved = shutil.copytree(data, tmp_path / "moved")
    assert read_dataset(moved).fingerprint == before
    write(moved / "0.tif", 99)
    write(data / "lines.csv", (data / "lines.csv").read_text().replace("line 7", "line 8"))
    assert len({before, read_dataset(moved).fingerprint, read_dataset(data).fingerprint}) == 3


def test_an_import_is_repeated_only_when_needed_and_replaced_only_when_asked(data, tmp_path, write):
    out = tmp_path / "out"
    import_dataset(data, out)
    written = (out / MANIFEST).stat().st_mtime_ns
    import_dataset(data, out)
    assert (out / MANIFEST).stat().st_mtime_ns == written

    (out / MANIFEST).unlink()
    with pytest.raises(UserError, match="unfinished"):
        read_dataset(out)
    assert len(import_dataset(data, out).records) == 45

    write(data / "lines.csv", "file,text\n0,alone")
    with pytest.raises(UserError, match="--restart"):
        import_dataset(data, out)
    assert [record.text for record in import_dataset(data, out, restart=True).records] == ["alone"]
    with pytest.raises(UserError, match="both the data and the output"):
        import_dataset(out, out, restart=True)


def test_what_the_manifest_says_survives_an_import(data, tmp_path):
    row = Row("1", (data / "0.tif").read_bytes(), "one", metadata={"writer": {"slant": 0.25}})
    write_dataset(tmp_path / "drawn", [row], {"stand_in": True, "synthetic": True, "convention": "drawn"})
    copy = import_dataset(tmp_path / "drawn", tmp_path / "out")
    assert (copy.stand_in, copy.synthetic, copy.convention, copy.has_splits) == (True, True, "drawn", False)
    assert copy.records[0].metadata == row.metadata


@pytest.mark.parametrize("format", ["shards", "pairs", "pylaia", "imagefolder"])
def test_rendered_labels_come_back_unchanged(format, tmp_path, write):
    texts = ['"Yes", he said; a/b\\c', "<space> is = 007", "NA", "x", "été, déjà"]
    corpus = write(tmp_path / "corpus.txt", "\n".join(texts))
    options = ["--corpus", corpus, "--keep-lines", "--count", len(texts), "--workers", 1, "--format", format]
    result = CliRunner().invoke(main, ["render", *map(str, options), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    dataset = read_dataset(tmp_path / "out")
    assert sorted(record.text for record in dataset.records) == sorted(texts)
    assert dataset.synthetic
    assert dataset.records[0].image().shape[0] == 64


def test_a_dataset_that_release_0_1_imported_opens_whole():
    dataset = read_dataset(Path(__file__).with_name("imported_0_1"))
    assert [
        (r.id, r.text, r.split, r.writer, r.page, r.is_page, r.metadata, r.image().max()) for r in dataset.records
    ] == [
        ("0", "café", "train", "Ann", "p1", False, {}, 0),
        ("1", "007", "test", "Bob", "p2", False, {}, 10),
        ("2", "two\nlines", "valid", None, "2", True, {}, 20),
    ]


def test_shards_in_a_folder_are_read_unless_their_source_is_there_too(data, tmp_path):
    original = import_dataset(data, data / "stored" / "shards")
    assert len(read_dataset(data).records) == 45
    found = [(r.id.removeprefix("shards/"), r.split, r.writer) for r in read_dataset(data / "stored").records]
    assert found == [(r.id, r.split, r.writer) for r in original.records]
