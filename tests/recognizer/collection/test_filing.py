"""Corrections stay with their pages, whatever happens to scans, files and runs."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pikepdf
import pytest

import recognizer
from recognizer.collection import view_files
from recognizer.collection.read_files import ReadCommand, read_files
from recognizer.formats import read_dataset
from recognizer.reader import Reader, ReadOptions
from synthgen.common.errors import UserError


@pytest.fixture
def numbered(run, pages, out):
    """The pages as scans/box/1.jpg to 3.jpg, of which the first has a correction. Returns that."""
    shutil.rmtree("scans")
    Path("scans/box").mkdir(parents=True)
    for number, page in enumerate(pages, 1):
        page.save(f"scans/box/{number}.jpg", quality=95)
    run("read", "scans", "--out", "out")
    return out.correct("box/1.txt")


@pytest.fixture
def other_model(monkeypatch):
    """Makes every later reading upper case."""
    read_cut = Reader.read_cut

    def shouted(*arguments, **options):
        page = read_cut(*arguments, **options)
        return replace(page, lines=tuple(replace(line, text=line.text.upper()) for line in page.lines))

    return lambda: monkeypatch.setattr(Reader, "read_cut", shouted)


def renumber(folder, suffix):
    for number in (3, 2, 1):
        Path(f"{folder}/{number}{suffix}").rename(f"{folder}/{number + 1}{suffix}")


@pytest.mark.parametrize("with_texts", [False, True])
def test_renumbered_scans_keep_their_own_corrections(run, numbered, out, with_texts):
    image, before = read_dataset("out").records[0].image(), out.files()
    renumber("scans/box", ".jpg")
    if with_texts:
        renumber("out/box", ".txt")
    (record,) = read_dataset("out").records  # before `read` has seen the new names
    assert record.text == numbered and (record.image() == image).all()
    assert "Reading 0 of 3" in run("read", "scans", "--out", "out").stderr
    assert out.files() == {f"box/{number + 1}.txt": before[f"box/{number}.txt"] for number in (1, 2, 3)}
    assert out.truth() == [numbered]


def test_an_editor_that_saves_under_the_old_number_corrects_no_other_page(run, numbered, out):
    opened = out.lines("box/2.txt")
    renumber("scans/box", ".jpg")
    run("read", "scans", "--out", "out")
    out.save([line.title() for line in opened], "box/2.txt")
    assert "into box/3.txt" in run("read", "scans", "--out", "out").stderr
    assert (out.truth(), out.lines("box/2.txt")[0]) == ([numbered], opened[0].title())


def test_a_renamed_box_and_a_jpeg_comment_detach_nothing(run, numbered, out):
    Path("scans/box").rename("scans/1871")
    content = Path("scans/1871/1.jpg").read_bytes()
    Path("scans/1871/1.jpg").write_bytes(content[:2] + b"\xff\xfe\x00\x06note" + content[2:])
    assert "Reading 0 of 3" in run("read", "scans", "--out", "out").stderr
    assert (sorted(out.files()), out.truth()) == (["1871/1.txt", "1871/2.txt", "1871/3.txt"], [numbered])
    assert Path("out/1871/.machine-lines").exists() and not Path("out/box").exists()


def test_a_page_put_into_a_pdf_detaches_nothing(run, collection, pages):
    corrected = collection.correct("book.p0002.txt")
    pages[0].save("cover.pdf")
    with pikepdf.open("scans/book.pdf", allow_overwriting_input=True) as book, pikepdf.open("cover.pdf") as cover:
        book.pages.insert(0, cover.pages[0])
        book.save()
    assert collection.truth() == [corrected]
    assert "Reading 1 of 4" in run("read", "scans", "--out", "out").stderr
    assert (collection.lines("book.p0003.txt")[0], collection.truth()) == (corrected, [corrected])


@pytest.mark.parametrize("moved", ["scans", "out"])
def test_scans_and_collection_may_move_apart(run, collection, moved):
    corrected = collection.correct()
    Path("far").mkdir()
    Path(moved).rename(f"far/{moved}")
    if moved == "scans":
        with pytest.raises(UserError):
            collection.truth()
        assert "Reading 0 of 3" in run("read", "far/scans", "--out", "out").stderr
    assert collection.truth("out" if moved == "scans" else "far/out") == [corrected]


def test_a_second_copy_of_a_scan_gets_a_file_of_its_own(run, collection):
    corrected = collection.correct()
    shutil.copy("scans/a.png", "scans/0.png")
    run("read", "scans", "--out", "out")
    assert (collection.lines()[0], collection.lines("0.txt")[0]) == (corrected, corrected.lower())


def test_a_page_scanned_again_replaces_its_reading_but_never_a_correction(run, collection, pages, texts):
    pages[1].save("scans/a.png")
    run("read", "scans", "--out", "out")
    assert (len(collection.sheet()), collection.lines()) == (3, texts[1])
    corrected = collection.correct()
    pages[2].save("scans/a.png")
    assert "other pixels" in run("read", "scans", "--out", "out").stderr
    assert (collection.lines()[0], collection.lines("a.png.txt")) == (corrected, texts[2])
    with pytest.raises(UserError):
        collection.truth()


def test_restart_reads_only_the_named_scans_and_leaves_an_edited_file_whole(run, numbered, out, other_model):
    before = out.files()
    other_model()
    assert "another --greedy" in run("read", "scans/box/2.jpg", "--out", "out", "--greedy").stderr
    run("read", "scans/box/1.jpg", "scans/box/2.jpg", "--out", "out", "--restart")
    assert out.files() == before | {"box/2.txt": before["box/2.txt"].upper()}


def test_an_editor_that_saves_a_replaced_reading_again_has_checked_only_what_it_changed(run, collection, other_model):
    old = collection.lines()
    other_model()
    run("read", "scans", "--out", "out", "--restart")
    collection.save([old[0].capitalize(), *old[1:]])
    assert collection.truth() == [old[0].capitalize()]
    run("read", "scans", "--out", "out")
    assert collection.lines() == [old[0].capitalize(), *(line.upper() for line in old[1:])]


def test_an_interrupted_restart_carries_on_and_one_bad_page_stops_nothing(run, collection, monkeypatch):
    cut = Reader.cut
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "cut", lambda reader, scan, unit: [][0] if scan.number == 2 else cut(reader, scan, unit))
        result = run("read", "scans", "--out", "out", "--greedy", "--restart")
    assert (result.exit_code, "Page 2 of scans/book.pdf" in result.stderr) == (1, True)
    Path("out/a.txt").unlink()
    assert "Reading 1 of 3" in run("read", "scans", "--out", "out", "--greedy").stderr
    assert sorted(collection.files()) == ["a.txt", "book.p0001.txt", "book.p0002.txt"]


@pytest.mark.parametrize("is_written", [False, True])
def test_a_crash_between_the_store_and_a_file_checks_nothing(run, collection, other_model, monkeypatch, is_written):
    write = view_files._write_file

    def crash(*arguments):
        if is_written:
            write(*arguments)
        raise KeyboardInterrupt

    other_model()
    with monkeypatch.context() as patch:
        patch.setattr(view_files, "_write_file", crash)
        assert run("read", "scans", "--out", "out", "--restart").exit_code == 1
    run("read", "scans", "--out", "out")
    assert collection.lines()[0].isupper() and not any(page.has_work for page in collection.stored())


def test_two_reads_at_once_read_each_page_once(pages, model, out):
    reader = recognizer.load(model)
    with ThreadPoolExecutor(2) as pool:
        commands = [ReadCommand(reader, ReadOptions(), workers=1) for _ in range(2)]
        assert list(pool.map(lambda command: read_files(command, ["scans"], Path("out")), commands)) == [0, 0]
    assert (len(out.stored()), len(out.files())) == (3, 3)


def test_a_new_format_keeps_the_corrections(run, collection):
    corrected = collection.correct()
    assert "recognizer export" in run("read", "scans", "--out", "out", "--format", "alto").stderr
    run("read", "scans/a.png", "--out", "out", "--format", "alto", "--restart")
    assert {Path(name).suffix for name in collection.files()} == {".xml", ".png"}
    assert collection.truth() == [corrected]


def test_restart_neither_takes_another_commands_folder_nor_gives_up_its_own(run, collection, model, dataset):
    shutil.copytree(model, "copy")
    assert "holds" in run("read", "scans/a.png", "--out", "copy", "--restart").stderr
    assert collection.files("copy") == collection.files(model)
    assert "holds a collection" in run("import", str(dataset(["go east"])), "--out", "out", "--restart").stderr


def test_readings_among_the_scans_are_never_read(run, pages):
    run("read", "scans", "--out", "scans/xml", "--format", "page")
    assert "of 3 images" in run("read", "scans", "--out", "texts").stderr
    result = run("read", "scans/a.png", "scans/book.pdf", "scans/xml", "--out", "scans/xml", "--format", "page")
    assert (result.exit_code, "Reading 0 of 3" in result.stderr) == (0, True)


def test_odd_file_names_are_kept(run, pages, out):
    for name in ("b\udce9.png", "a.jpg", "x" * 248 + ".png"):
        pages[1].save(f"scans/{name}")
    assert "too long" in run("read", "scans", "--out", "out").stderr
    assert {"b\udce9.txt", "a.jpg.txt", "a.png.txt"} < set(out.files())
    assert run("export", "out", "--format", "tei", "--out", "tei.zip").exit_code == 0


def test_a_damaged_or_newer_store_is_named(run, collection):
    with sqlite3.connect("out/collection.sqlite") as database:
        database.execute("PRAGMA user_version = 99")
    assert "later release" in run("search", "out", "oak").stderr
    Path("out/collection.sqlite").write_text("not a database" * 100)
    assert "collection.sqlite is damaged" in run("read", "scans", "--out", "out").stderr


def test_the_spreadsheet_keeps_text_as_text_and_ranks_corrected_pages_best(run, collection):
    collection.save(['=1+1 "é", so', *(line.capitalize() for line in collection.lines()[1:])])
    run("read", "scans", "--out", "out")
    assert Path("out/readings.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    best = max(collection.sheet(), key=lambda row: float(row["confidence"]))
    assert (best["scan"], best["corrected"], best["checked"]) == ("a.png", "yes", "5")
    assert best["text"].startswith('\'=1+1 "é", so\n')
    Path("out/readings.csv").write_text("my notes")
    for _ in range(2):
        run("read", "scans", "--out", "out")
    assert Path("out/readings.csv").read_text() == "my notes"
    assert [len(collection.sheet(path.name)) for path in Path("out").glob("readings-*")] == [3]
