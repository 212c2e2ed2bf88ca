"""No held-out label reaches training."""

import io
import shutil
import zipfile

import pytest

from recognizer.formats import DataChoices, import_dataset, read_dataset, read_datasets
from recognizer.formats.splits.safe_corpus import without_held_out
from recognizer.formats.splits.training_scans import training_scans
from recognizer.training.plan import plan_from_model
from synthgen.common.errors import UserError
from synthgen.corpus import load_corpus


@pytest.fixture
def pairs(tmp_path, write):
    def pairs(*names):
        for name in names:
            write(tmp_path / f"{name}.png", 0)
            write(tmp_path / f"{name}.gt.txt", f"the label of the line {name}")
        return tmp_path

    return pairs


@pytest.fixture
def tables(tmp_path, write):
    def tables(numbers_by_name):
        for name, numbers in numbers_by_name.items():
            write(tmp_path / name, "file_name,text\n" + "".join(f"{n}.png,label {n}\n" for n in numbers))
            for number in numbers:
                write(tmp_path / "images" / f"{number}.png", number)
        return tmp_path

    return tables


def splits(path, **choices):
    return {record.id: record.split for record in read_dataset(path, choices=DataChoices(**choices)).records}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *((name, "test") for name in ("test_set", "Test set", "TestSet", "eval", "held-out", "train/test", "test2")),
        *((name, "valid") for name in ("val", "Validation data", "dev")),
        *((name, None) for name in ("Testaments", "Te Puke", "va", "training college")),
    ],
)
def test_what_a_folders_name_means(pairs, name, split):
    assert splits(pairs("a/1", f"{name}/1"))[f"{name}/1"] == split


def test_eval_beside_test_is_for_validation(pairs):
    assert list(splits(pairs("eval/1", "test/1", "train/1")).values()) == ["valid", "test", "train"]


def test_a_doubtful_name_is_asked_about_unless_all_lines_share_it(pairs):
    assert splits(pairs("Test Valley/1")) == {"Test Valley/1": None}
    with pytest.raises(UserError, match='--split-name "Test Valley=test"'):
        read_dataset(data := pairs("Ouse/1"))
    assert set(splits(data, split_names={"Test Valley": "none"}).values()) == {None}
    assert splits(data, split_names={"Test Valley": "test"}) == {"Ouse/1": "train", "Test Valley/1": "test"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"metadata.csv": [0, 1, 2], "train.csv": [0, 1], "test.csv": [2]}, ["train", "train", "test"]),
        ({"Richmond VA.csv": [0], "Te Puke.csv": [1], "Leeds.csv": [2]}, [None] * 3),
        ({"my_all.csv": [0, 1, 2], "my_all_train.csv": [0, 1], "my_all_val.csv": [2]}, ["train", "train", "valid"]),
        ({"text_tr.csv": [0], "text_va.csv": [1], "text_te.csv": [2]}, ["train", "valid", "test"]),
        ({"train_val.csv": [0, 1], "train.csv": [0], "val.csv": [1]}, ["train", "valid"]),
    ],
)
def test_what_the_names_of_tables_mean(tables, files, expected):
    assert [split for _, split in sorted(splits(tables(files)).items())] == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.txt", "b/1\n"),
        ("test_ids.lst", "C:\\data\\b\\1.png\n"),
        ("test.csv", ",file_name\n2,b/1.png\n"),
        ("splits.csv", "file,split\na/1.png,train\nb/1.png,test\n"),
    ],
)
def test_a_list_without_labels_holds_lines_out(pairs, write, name, content):
    data = pairs("a/1", "a/2", "b/1")
    write(data / name, content)
    assert splits(data) == {"a/1": "train", "a/2": "train", "b/1": "test"}
    assert [scan.id for _, scans in training_scans([data]) for scan in scans if scan.id != "a/2.png"] == ["a/1.png"]


def test_splits_that_disagree_are_refused(tables):
    with pytest.raises(UserError, match=r"test.csv puts images/1 in the test split, and train.csv in the train"):
        read_dataset(data := tables({"train.csv": [0, 1], "test.csv": [1]}))
    assert splits(data, split_names={"train.csv": "none"}) == {"images/0": "train", "images/1": "test"}


@pytest.mark.parametrize("pattern", ["*", "*/lines"])
def test_names_count_among_several_arguments(pairs, pattern):
    paths = sorted(pairs("test/lines/1", "train/lines/1", "val/lines/1").glob(pattern))
    assert [dataset.records[0].split for dataset in read_datasets(paths)] == ["test", None, "valid"]
    assert [path for path, _ in training_scans(paths)] == [paths[1]]
    assert read_datasets(paths[:1])[0].records[0].split is None


def test_what_one_argument_holds_out_no_other_trains_on(tables):
    data = tables({"metadata.csv": [0, 1, 2], "test.csv": [2], "mine.csv": [1]})
    whole, _ = read_datasets([data / "metadata.csv", data / "test.csv"], valid=read_dataset(data / "mine.csv"))
    assert [record.text for record in whole.split("train")] == ["label 0"]


def test_a_folder_of_archives_has_their_splits(tmp_path, write):
    image = write(tmp_path / "0.png", 0).read_bytes()
    for name in ("train", "test"):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("1.png", image)
            archive.writestr("1.gt.txt", name)
        write(tmp_path / "data" / f"{name}.zip", content.getvalue())
    assert splits(tmp_path / "data") == {"test/1": "test", "train/1": "train"}


@pytest.mark.parametrize("source", ["data", ".", "edition.txt"])
def test_a_corpus_never_holds_held_out_labels(pairs, write, tmp_path, source):
    data = pairs("data/train/1", "data/test/2") / "data"
    write(tmp_path / "edition.txt", "So the label of the line data/train/1 and the label\nof the line data/test/2 end.")
    dataset = read_dataset(data)
    sources = without_held_out([str(tmp_path / source)], [data], dataset.split("train"), dataset.records)
    text = " ".join(load_corpus(sources).chunks())
    assert "the label of the line data/train/1" in text
    assert "test/2" not in text


def test_a_corpus_is_left_alone_or_refused(pairs, write, tmp_path):
    dataset, book = read_dataset(data := pairs("data/train/1", "data/test/2") / "data"), write(tmp_path / "b.txt", "Hi")
    arguments = [data], dataset.split("train"), dataset.records
    assert without_held_out([str(book), "builtin"], *arguments) == (str(book), "builtin")
    with pytest.raises(UserError, match="only text that is held out"):
        without_held_out([str(data / "test")], *arguments)


def test_a_run_on_a_shell_pattern_with_its_own_data_as_corpus(pairs, options, model):
    data = pairs("data/train/1", "data/test/2", "data/val/3") / "data"
    plan = plan_from_model(sorted(data.iterdir()), model, None, options(corpus=(str(data),)), "finetune")
    assert ([record.text[-7:] for record in plan.stored], [record.text[-5:] for record in plan.valid]) == (
        ["train/1"],
        ["val/3"],
    )
    assert " ".join(plan.corpus.chunks()).strip() == "the label of the line data/train/1"
    assert plan.generators[0].config.corpus == plan.options.corpus != (str(data),)


def test_a_table_whose_labels_are_not_chosen_still_holds_lines_out(pairs, write):
    data = pairs("1", "2")
    write(data / "ocr.jsonl", '{"file": "2.png", "text": "tlie", "split": "test"}')
    assert splits(data, labels_from=["*.gt.txt"]) == {"1": "train", "2": "test"}


@pytest.mark.parametrize("is_stored", [False, True])
def test_copies_of_held_out_lines_are_not_trained_on(pairs, tmp_path, is_stored):
    data = pairs("data/all/1", "data/all/2") / "data"
    shutil.copytree(data / "all", data / "test", ignore=shutil.ignore_patterns("1.*"))
    if is_stored:
        import_dataset(data, tmp_path / "stored")
        data = tmp_path / "stored"
    assert [record.id for record in read_datasets([data])[0].split("train")] == ["all/1"]


def test_two_letters_alone_are_asked_about_but_clear_in_a_column(tables, write):
    with pytest.raises(UserError, match=r"VA\.csv=none"):
        read_dataset(data := tables({"VA.csv": [0], "NC.csv": [1]}))
    table = write(data / "all.csv", "file,text,split\n0.png,a,va\n1.png,b,tr")
    assert list(splits(table).values()) == ["valid", "train"]


def test_adapting_finds_the_held_out_labels_among_its_scans(pairs, write):
    data = pairs("1", "2")
    write(data / "test.lst", "2.png")
    assert " ".join(load_corpus(without_held_out([str(data)], [data], (), ())).chunks()) == "the label of the line 1"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.csv", "file_name,text\n2.png,label 2\n"),
        ("test.txt", "2 label 2\n"),
        ("splits/test.lst", "2\n"),
        ("parts.csv", "file,split\n0.png,train\n2.png,test\n"),
    ],
)
def test_a_table_named_alone_keeps_to_the_splits_beside_it(tables, write, name, content):
    table = tables({"metadata.csv": [0, 1, 2]}) / "metadata.csv"
    write(table.parent / name, content)
    assert [record.text for record in read_datasets([table])[0].split("train")] == ["label 0", "label 1"]
    assert [scan.source.name for _, scans in training_scans([table]) for scan in scans] == ["0.png", "1.png"]
    assert not read_dataset(table, for_scoring=True).has_splits


def test_a_held_out_table_named_alone_stays_whole(tables, write):
    data = tables({"metadata.csv": [0, 1, 2], "test.csv": [1, 2]})
    write(data / "parts.csv", "file,split\n2.png,test\n")
    assert splits(data / "test.csv") == {"images/1": None, "images/2": None}


def test_a_table_named_alone_loses_held_out_folders_but_no_namesakes(pairs, write):
    data = pairs("a/1", "b/1", "val/2")
    write(data / "test.lst", "b/1.png")
    assert splits(write(data / "all.csv", "file,text\na/1.png,x\nval/2.png,y")) == {"a/1": "train", "val/2": "valid"}
