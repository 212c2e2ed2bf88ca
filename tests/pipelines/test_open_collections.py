import subprocess
from pathlib import Path

import cv2
import pytest

from pipelines import open_collections
from pipelines.open_collections import OpenCollection, plain_text
from synthgen import Generator


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("M^me l’a >bien< dit <> ici", "Mme l'a bien dit ici"),
        ("père &amp; mère, ſen¬", "père & mère, sen-"),
        ("rue [Félix]", None),
        ("rue XXX", None),
        ("ꝙ Madame", None),
        ("<>", None),
    ],
)
def test_markup_is_removed_or_its_line_left_out(label, text):
    assert plain_text(label) == text


def test_only_the_training_part_of_the_pinned_commit_is_taken(tmp_path, monkeypatch):
    origin = tmp_path / "someone/letters"

    def commit(table):
        (origin / "data.csv").write_text("file_name,text\n" + table, encoding="utf-8")
        git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Labels"]):
            subprocess.run([*git, *command], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    for writer in ("one", "two"):
        (origin / writer).mkdir(parents=True)
        cv2.imwrite(str(origin / writer / "a.png"), Generator()[0].image)
    pinned = commit("one/a.png,S^t Denis\ntwo/a.png,held out\n")
    commit("one/a.png,changed later\ntwo/a.png,held out\n")
    monkeypatch.setattr(open_collections, "CLONE_FROM", f"{tmp_path.as_uri()}/{{}}")
    collection = OpenCollection(commit=pinned, language="fr", files=r"\.png$", held_out="two/", labels="data.csv")

    open_collections.clone("someone/letters", collection, tmp_path / "clone")
    open_collections.copy_training_files(collection, tmp_path / "clone", tmp_path / "train")
    assert [row.text for row in open_collections.plain_rows(tmp_path / "train")] == ["St Denis"]


def test_the_model_card_credits_every_collection():
    root = Path(__file__).parents[2]
    card = (root / "docs/model-card.md").read_text(encoding="utf-8")
    assert [
        name for name in open_collections.listed(root / "pipelines/shipped/collections.yaml") if name not in card
    ] == []
