"""Files that are too large, or that point outside their folder."""

import io
import zipfile

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from recognizer.formats import iam, import_dataset, read_dataset, text_files
from recognizer.formats.xml import parsing
from recognizer.images import loading, sizes
from recognizer.images.loading import load_grey, scans_of
from synthgen.common.errors import UserError


def saved(pages, format, **options):
    file = io.BytesIO()
    pages[0].save(file, format, save_all=True, append_images=pages[1:], **options)
    return file.getvalue()


@pytest.mark.parametrize("size", [(13_100, 13_100), (50_000, 50_000), (100_001, 1), (1, 100_001)])
def test_an_image_is_refused_by_its_header_alone(size):
    with pytest.raises(UserError, match="limit of 170,000,000 pixels, or 100,000 on a side"):
        load_grey(b"P5 %d %d 255 " % size)


def test_arrays_and_the_scans_in_a_pdf_have_the_same_limit(monkeypatch):
    pdf = saved([Image.new("L", (300, 100))], "PDF")
    monkeypatch.setattr(sizes, "MAX_SIDE", 299)
    for source in (pdf, np.zeros((100, 300), np.uint8)):
        with pytest.raises(UserError, match="at 300 by 100 pixels, is past the limit"):
            scans_of(source)[0].load()


def test_a_scan_inside_a_pdf_form_keeps_its_resolution():
    original = pypdfium2.PdfDocument(saved([Image.new("L", (300, 200))], "PDF"))
    merged, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    form, page = original.page_as_xobject(0, merged).as_pageobject(), merged.new_page(600, 400)
    form.transform(pypdfium2.PdfMatrix().scale(2, 2))
    page.insert_obj(form)
    page.gen_content()
    merged.save(file)
    assert scans_of(file.getvalue())[0].load().shape == (200, 300)


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_the_limit_on_pages(format, monkeypatch):
    monkeypatch.setattr(loading, "MAX_PAGES", 3)
    assert len(scans_of(saved([Image.new("L", (9, 9)) for _ in range(3)], format))) == 3
    with pytest.raises(UserError, match="limit of 3 pages"):
        scans_of(saved([Image.new("L", (9, 9)) for _ in range(4)], format))


@pytest.mark.parametrize(("module", "name"), [(parsing, "a.xml"), (text_files, "a.csv")])
def test_a_file_is_refused_by_its_size_alone(module, name, tmp_path, write, caplog):
    with write(tmp_path / name, "<PcGts>").open("r+b") as file:
        file.truncate(module.MAX_BYTES + 1)
    with pytest.raises(UserError) as error:
        read_dataset(tmp_path)
    assert f"limit of {module.MAX_BYTES // 10**6} MB" in f"{error.value}{caplog.text}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<PcGts><Page>" + "<TextLine/>" * 5001 + "</Page></PcGts>", "limit of 5,000 lines"),
        ("<PcGts>" + "<a>" * 100 + "</a>" * 100 + "</PcGts>", "limit of 100 nested"),
        ('<!DOCTYPE PcGts [<!ENTITY a "b"><!ENTITY c "&a;&a;">]><PcGts>&c;</PcGts>', "never expanded"),
        ('<!DOCTYPE PcGts [<!ENTITY a SYSTEM "notes.txt">]><PcGts>&a;</PcGts>', "never expanded"),
    ],
    ids=["lines", "depth", "entity", "outside entity"],
)
def test_absurd_xml_is_named(content, message, tmp_path, write, caplog):
    with pytest.raises(UserError, match="unreadable XML"):
        read_dataset(write(tmp_path / "a.xml", content))
    assert message in caplog.text


def test_the_limits_on_labels(tmp_path, write, caplog):
    labels = ["a" * 2000, "a" * 2001, "a\n" + "a" * 200_000, "a\n" + "a" * 1_000_000]
    for number in range(4):
        write(tmp_path / f"{number}.png", number)
    write(tmp_path / "a.csv", "file,text\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(labels)))
    assert [record.id for record in read_dataset(tmp_path).records] == ["0", "2"]
    assert "2,000 characters for a line (1): 1.png" in caplog.text
    assert "1,000,000 characters for a page (1): 3.png" in caplog.text


def test_an_archive_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "splits.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.uttlist", bytes(2000))
    monkeypatch.setattr(iam, "MAX_UNPACKED_BYTES", 1999)
    with pytest.raises(UserError, match=r"splits\.zip is past the limit"):
        read_dataset(tmp_path)


def test_names_in_a_table_never_become_files(tmp_path, write):
    write(tmp_path / "images" / "0.png", 0)
    write(tmp_path / "data" / "a.csv", "file,text,page,writer\n../images/0.png,../../text,../../page,/writer\n")
    before = set(tmp_path.rglob("*"))
    assert import_dataset(tmp_path / "data", tmp_path / "out").records[0].text == "../../text"
    assert {path.parent for path in set(tmp_path.rglob("*.*")) - before} == {tmp_path / "out"}
