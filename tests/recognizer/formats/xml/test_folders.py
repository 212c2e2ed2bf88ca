import pytest

from recognizer.formats import DataChoices, import_dataset, read_dataset, read_pages
from recognizer.images.loading import Scan
from synthgen.common.errors import UserError
from tests.recognizer.formats.xml.drawn_page import (
    HEIGHT,
    TEXTS,
    WIDTH,
    alto_xml,
    holds_only_its_line,
    lines,
    page_xml,
    scan,
)


def test_a_transkribus_export(tmp_path, write, caplog):
    for number, status in enumerate(["GT", "FINAL", "DONE", "IN_PROGRESS", "NEW"]):
        scan().save(tmp_path / f"{number}.tif")
        write(tmp_path / "page" / f"{number}.xml", page_xml(lines(), r"C:\scans\4.jpg", status=status))
    write(tmp_path / "mets.xml", "<mets/>")
    for data in (tmp_path, tmp_path / "page"):
        assert {record.page[-1] for record in read_dataset(data).records} == {"0", "1", "2"}
    assert "not marked as corrected (GT, FINAL, DONE); --accept-machine-text takes them (2)" in caplog.text
    assert "without a transcription" not in caplog.text
    with pytest.raises(UserError, match="--accept-machine-text"):
        read_dataset(alone := tmp_path / "page" / "3.xml")
    assert len(read_dataset(alone, choices=DataChoices(accept_machine_text=True)).records) == len(TEXTS)


def test_broken_pages_are_named_and_the_others_read(tmp_path, write, caplog):
    scan().save(tmp_path / "scan.png")
    write(tmp_path / "renamed.xml", page_xml(lines(), "old/scan.jpg"))
    write(tmp_path / "cut.xml", page_xml(lines())[:300])
    write(tmp_path / "entity.xml", '<!DOCTYPE PcGts [<!ENTITY a "b">]>' + page_xml(lines()))
    write(tmp_path / "lonely.xml", page_xml(lines(), "lonely.tif"))
    write(tmp_path / "half.xml", page_xml(lines()))
    write(tmp_path / "half.png", (tmp_path / "scan.png").read_bytes()[:500])
    assert {record.page for record in read_dataset(tmp_path).records} == {"renamed"}
    for name in ("cut.xml", "entity.xml", "lonely.xml (names lonely.tif)", "half.png is damaged"):
        assert name in caplog.text


def test_a_page_is_decoded_once_for_all_its_lines_and_for_an_import(read, monkeypatch, tmp_path, tmp_path_factory):
    records = read(page_xml(lines()))
    decoded, load = [], Scan.load
    monkeypatch.setattr(Scan, "load", lambda scan, *size: decoded.append(scan) or load(scan, *size))
    assert holds_only_its_line(records[::-1])
    assert len(decoded) == 1
    copy = import_dataset(tmp_path, tmp_path_factory.mktemp("out"))
    assert len(decoded) == 2
    assert [record.encoded() for record in copy.records] == [record.encoded() for record in records]
    assert copy.fingerprint == read_dataset(tmp_path).fingerprint


def test_an_image_is_found_by_its_path_in_a_workspace(tmp_path, write):
    scan().save(write(tmp_path / "OCR-D-IMG" / "IMG_1.png", b""))
    write(tmp_path / "OCR-D-GT" / "GT_1.xml", page_xml(lines(), "OCR-D-IMG/IMG_1.png"))
    write(tmp_path / "OCR-D-OCR" / "1.xml", page_xml(lines(), "OCR-D-IMG/IMG_1.png").replace('"0"', '"2"'))
    assert [record.text for record in read_dataset(tmp_path).records] == TEXTS


def test_formats_mix_in_one_folder_and_a_page_counts_once(tmp_path, write):
    scan().save(tmp_path / "scan.png")
    write(tmp_path / "alto" / "scan.xml", alto_xml(4))
    write(tmp_path / "scan.txt", "\n".join(TEXTS))
    write(tmp_path / "line.png", 0)
    write(tmp_path / "line.txt", "alone")
    write(tmp_path / "page" / "scan.xml", page_xml(lines(), status="DONE"))
    assert [record.text for record in read_dataset(tmp_path).records] == [*TEXTS, "alone"]
    write(tmp_path / "page" / "scan.xml", page_xml(lines()[1:], status="IN_PROGRESS"))
    (tmp_path / "scan.txt").unlink()
    assert [record.text for record in read_dataset(tmp_path).records] == ["alone"]
    write(tmp_path / "page" / "scan.xml", page_xml(lines()[:5]))
    with pytest.raises(UserError, match=r'page/scan.xml and alto/scan.xml give .* "page/\*.xml" or "alto/\*.xml"'):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, choices=DataChoices(labels_from=["page/*.xml"])).records) == 5


def test_pages_keep_their_regions_and_lines_without_text(tmp_path, write):
    scan().resize((2 * WIDTH, 2 * HEIGHT)).save(tmp_path / "scan.png")
    stamp = '<GraphicRegion type="stamp"><Coords points="1,1 9,1 9,9"/></GraphicRegion>'
    xml = page_xml([line | {"text": ""} for line in lines()]).replace("a worse reading", "")
    xml = xml.replace("<TextRegion>", f'{stamp}<TableRegion><TableCell row="2" col="1">')
    write(tmp_path / "test" / "scan.xml", xml.replace("</TextRegion>", "</TableCell></TableRegion>"))
    (found,) = read_pages(tmp_path)
    assert (found.name, found.split, found.page.pixels().shape) == ("test/scan", "test", (2 * HEIGHT, 2 * WIDTH))
    assert [(line.region, line.row, line.column) for line in found.page.lines] == [("table", 2, 1)] * len(TEXTS)
    assert [(zone.kind, zone.polygon.max(), zone.lines) for zone in found.page.zones] == [("stamp", 18, 0)]


def test_real_exports(real_data):
    assert len(read_dataset(real_data / "hooker").records) == 736
    assert len(read_dataset(real_data / "formats" / "page-2019").records) == 8
    assert len(read_dataset(real_data / "stanford").records) == 71
    with pytest.raises(UserError, match="do not fit"):
        read_dataset(real_data / "formats" / "page-misplaced")
