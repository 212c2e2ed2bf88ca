"""Any label comes back from every format, and any text gives a result or a clear error."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recognizer.formats import read_dataset
from recognizer.formats.ledger import Entry, Ledger, content_of, lines_in
from recognizer.formats.spreadsheet import uncorrected_texts, write_spreadsheet
from recognizer.formats.xml import alto, ground_truth, pagexml, writing
from recognizer.formats.xml.parsing import parse_xml
from recognizer.results import PageReading, TextLine
from synthgen.common.errors import UserError
from synthgen.labels import clean_label

quick = settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
AWKWARD = ["=1+1", "'", "'=", '"', ",", ";", "|", "\\", "<b>", "&amp;", "]]>", "NA", "007", " ", "e\u0301"]
labels = st.lists(
    st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["Cn", "Cs"]), max_size=3),
    min_size=1,
    max_size=5,
).map("".join)
texts = st.lists(labels.map(clean_label).filter(bool), min_size=1, max_size=4)
BOX, BASELINE = ((0, 0), (30, 0), (30, 9), (0, 9)), ((0, 7), (30, 7))


def reading(lines):
    return PageReading(1, (40, 16), tuple(TextLine(text, 0.5, (), BOX, BASELINE) for text in lines))


@pytest.mark.parametrize("format", [pagexml, alto])
@quick
@given(texts, st.text(max_size=5))
def test_labels_come_back_from_xml_written_anew_or_filled_in(format, tmp_path, write, lines, image_name):
    empty = write(tmp_path / "a.xml", format.write(reading([""] * len(lines)), image_name))
    filled = writing.filled(empty, dict(enumerate(reading(lines).lines)), format.fill_line)
    for content in (format.write(reading(lines), image_name), filled):
        found = format.parse(parse_xml(content.encode(), "it")).lines
        assert [line.text for line in found] == lines
        assert np.array_equal([*found[0].polygon, *found[0].baseline], BOX + BASELINE)


@pytest.mark.parametrize("kind", [",", ";", "\t", "jsonl"])
@quick
@given(texts)
def test_labels_come_back_from_a_table(kind, tmp_path, write, lines):
    rows = [(write(tmp_path / f"{number}.png", 0).name, text) for number, text in enumerate(lines)]
    file = io.StringIO()
    if kind == "jsonl":
        file.writelines(json.dumps({"file_name": name, "text": text}, ensure_ascii=False) + "\n" for name, text in rows)
    else:
        csv.writer(file, delimiter=kind).writerows([("file_name", "text"), *rows])
    table = write(tmp_path / ("a.jsonl" if kind == "jsonl" else "a.csv"), file.getvalue())
    assert [record.text for record in read_dataset(table).records] == lines


@quick
@given(texts)
def test_a_reading_comes_back_from_its_file_and_from_the_spreadsheet(tmp_path, write, lines):
    file, ledger = write(tmp_path / "a.txt", "\n".join(lines)), Ledger(tmp_path)
    ledger.add(Entry("a.txt", content_of(file), "a.png", "", "", "a.png", 1, "", "", 0.5, [(t, 0.5) for t in lines]))
    write_spreadsheet(ledger)
    assert lines_in(file) == lines
    assert not Ledger(tmp_path).entries["a.txt"].is_corrected(lines)
    assert uncorrected_texts(tmp_path) == {file: " ".join(lines).split()}


@quick
@given(st.lists(st.sampled_from([*"0123456789 ,.-e", "9" * 400, "nan", "٣"]), max_size=20).map("".join))
def test_points_are_finite_pairs_or_none(text):
    found = ground_truth.points(text, 1)
    assert found is None or (found.shape[1] == 2 and np.isfinite(found).all())


PIECES = ["file", "text", "split", "0.png", "0", "a", "<space>", '{"file": "0", "text": ', *',;\t\n"}[ /\0']


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.txt"])
@quick
@given(st.sampled_from(["", "file,text\n", "text\tfile\n"]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_table_gives_clean_labels_or_a_clear_error(name, tmp_path, write, header, pieces):
    write(tmp_path / "0.png", 0)
    with suppress(UserError):
        for record in read_dataset(write(tmp_path / name, header + "".join(pieces))).records:
            assert record.text == "\n".join(filter(None, map(clean_label, record.text.split("\n"))))
