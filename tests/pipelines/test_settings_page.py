import pkgutil
import re
from importlib import import_module
from pathlib import Path

from pipelines.settings_page import PAGE, SettingsTables, page, sections
from synthgen.settings import Settings

ROOT = Path(__file__).parents[2]
# What a program writes into a model's folder, and a range, which the page explains in words.
NOT_SET_BY_USERS = {"Provenance", "ReadingConfig", "ModelConfig", "FinderConfig", "Range"}


def subclasses(kind):
    return {found for child in kind.__subclasses__() for found in {child, *subclasses(child)}}


def test_the_page_is_current():
    assert (ROOT / PAGE).read_text("utf-8") == page(), "Run `python -m pipelines settings-page`."


def test_the_page_has_every_setting_of_both_packages():
    for package in ("synthgen", "recognizer"):
        for module in pkgutil.walk_packages([str(ROOT / package)], f"{package}."):
            if "(Settings)" in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8"):
                import_module(module.name)
    tables = SettingsTables()
    list(sections(tables))
    kinds = {kind for kind in subclasses(Settings) if kind.__module__.startswith(("synthgen.", "recognizer."))}
    declared = {
        (kind, name) for kind in kinds for name in kind.model_fields if name in vars(kind).get("__annotations__", ())
    }
    missing = {f"{kind.__name__}.{name}" for kind, name in declared - tables.shown if name != "architecture"}
    assert {name for name in missing if name.partition(".")[0] not in NOT_SET_BY_USERS} == set()


def test_every_description_is_a_sentence():
    rows = [line for line in page().splitlines() if line.startswith("|`")]
    assert len(rows) > 200
    assert [row for row in rows if not re.search(r"\|[A-Z0-9`][^|]*\.\|$", row.replace(r"\|", ""))] == []
