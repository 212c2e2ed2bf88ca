"""Any label comes back from every table, and any text gives a result or a clear error."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recognizer.formats import read_dataset
from recognizer.formats.xml.parsing import points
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
@given(st.lists(st.sampled_from([*"0123456789 ,.-e", "9" * 400, "nan", "٣"]), max_size=20).map("".join))
def test_points_are_finite_pairs_or_none(text):
    found = points(text, 1)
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
