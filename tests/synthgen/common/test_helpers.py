import contextlib
import json
import pickle
import string

import pyarrow.parquet as pq
import pytest

from synthgen import shards
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, find_files, read_text
from synthgen.common.output import claim_output, mark_finished
from synthgen.config import GeneratorConfig
from synthgen.labels import LATIN_ALPHABET, clean_label
from synthgen.settings import Settings, load_settings

FRENCH = "Un café très “naïf”\ncoûte 3 €.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_encoding_gives_the_same_text(tmp_path, encoding, newline):
    (tmp_path / "a.txt").write_bytes(FRENCH.replace("\n", newline).encode(encoding))
    assert read_text(tmp_path / "a.txt") == FRENCH


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Вчера вечером мы долго гуляли по городу и говорили о старых письмах. " * 3, "cp1251"),
        ("Wczoraj długo szliśmy przez miasto, mówiąc o książkach, które były stare. " * 3, "cp1250"),
        ("plain " * 200_000 + "café", "cp1252"),
        ("plain " * 200_000 + "café", "utf-8"),
        ("a" + "é" * 600_000, "utf-8"),
    ],
    ids=["russian", "polish", "late accent", "late accent in UTF-8", "block ends in a letter"],
)
def test_legacy_encodings_are_recognised(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_label_of_a_word_or_two_is_not_taken_for_another_encoding(tmp_path, encoding):
    for label in ("é", "£5", "§ 12", "37€ taken", "« Où ? »", "Straße", "naïve", "l'été à Paris", "“x”", "=1+1", "\a"):
        (tmp_path / "a.txt").write_bytes(label.encode(encoding))
        assert read_text(tmp_path / "a.txt") == label


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("start", ["Un café", "là " * 400_000, "Вчера вечером"], ids=["short", "long", "Cyrillic"])
def test_a_stray_byte_in_utf_8_garbles_nothing(tmp_path, start, encoding):
    (tmp_path / "a.txt").write_bytes(start.encode(encoding) + " et l’autre".encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == f"{start} et l’autre"


@pytest.mark.parametrize("label", ["»groß«", "“CAFÉ”", "«\xa0café\xa0»"])
def test_windows_1252_that_is_partly_utf_8_by_chance_is_not_taken_for_it(tmp_path, label):
    (tmp_path / "a.txt").write_bytes(label.encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == label


def test_a_binary_file_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\x89PNG\0\0\0\0" * 50)
    with pytest.raises(UserError, match=r"a\.txt is not a text file"):
        read_text(tmp_path / "a.txt")


def test_files_come_in_natural_order_without_clutter(tmp_path):
    for name in ("p10.txt", "p2.TXT", "._p2.txt", "p3.png", ".git/a.txt", "sub/p1.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in find_files([tmp_path], [".txt"])] == ["p2.TXT", "p10.txt", "p1.txt"]
    assert [file.name for file in find_files([tmp_path / "p*"], [".txt"])] == ["p2.TXT", "p10.txt"]
    with pytest.raises(UserError, match="absent"):
        find_files([tmp_path / "absent"], [".txt"])


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_labels_lose_what_cannot_be_seen():
    assert clean_label("\ufeff a\tb\u00a0 \u200b c\x07 cafe\u0301 soft\u00adly x\u200dy\n") == "a b c café softly xy"
    assert clean_label("می\u200cخواهم") == "می\u200cخواهم"


def test_the_alphabet_spells_the_languages_of_europe():
    letters = "ąćęłńóśźż čďěňřšťůž ĺľŕ őű ăâîșț đ āēģīķļņū ėįų åæø ðþ ċġħ ğş œÿ ñç ãõ"
    assert set(letters + letters.upper() + "ßıİ" + string.printable[:95]) <= set(LATIN_ALPHABET)
    assert len(set(LATIN_ALPHABET)) == len(LATIN_ALPHABET) == 258  # a change would void every trained model


class Inner(Settings):
    size: int = 1
    rate: float = 0.5


class Outer(Settings):
    name: str = "a"
    inner: Inner = Inner()


def test_later_settings_win_key_by_key(tmp_path):
    (tmp_path / "a.yaml").write_text("name: b\ninner: {size: 2, rate: 0.1}")
    loaded = load_settings(Outer, tmp_path / "a.yaml", {"name": "c"}, overrides=["inner.rate=3e-3"])
    assert loaded == Outer(name="c", inner=Inner(size=2, rate=0.003))


@pytest.mark.parametrize(
    ("given", "kept"), [([0.5, 1], (0.5, 0.75, 1)), ([0, 0.2, 1], (0, 0.2, 1)), (0.4, (0.4, 0.4, 0.4))]
)
def test_a_change_to_a_trait_keeps_the_rest_of_it(given, kept):
    slant = load_settings(
        GeneratorConfig, {"writer": {"slant": given}}, overrides=["writer.slant.share=0.3"]
    ).writer.slant
    assert (slant.low, slant.peak, slant.high, slant.share) == (*kept, 0.3)


@pytest.mark.parametrize(
    ("override", "message"),
    [("inner.sise=2", r"no setting inner\.sise.*size"), ("inner.size=big", r"inner\.size.*'big'"), ("x", "KEY=VALUE")],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_settings(Outer, overrides=[override])


@pytest.mark.parametrize("value", [".nan", "nan", "-.inf", "inf", "1e999", "1e300", "9" * 400, "yes", "0,5"])
@pytest.mark.parametrize("key", ["inner.size", "inner.rate"])
def test_an_absurd_number_is_named(key, value):
    with pytest.raises(UserError, match=rf"^The setting {key} cannot be .{{,150}}$"):
        load_settings(Outer, overrides=[f"{key}={value}"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_file_is_read_as_people_type_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("# café\r\nname:\xa0no\r\ninner:\r\n\tsize: 010\r\n\trate: 1e-3".encode(encoding))
    assert load_settings(Outer, tmp_path / "a.yaml") == Outer(name="no", inner=Inner(size=10, rate=0.001))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inner: {size: 2}\nname: b\ninner: {rate: 1}", 'duplicate key "inner".*line 3'),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(50)), "limit of 100,000"),
        ("a0: &a0 {}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(50)), "limit of 100,"),
        ("inner: &a {inner: *a}", "limit of 100,000"),
        ("#" * 250_001, "limit of 250,000 bytes"),
        ("name: 2024-13-45", "not valid YAML"),
        ("name: !!python/name:os.getcwd", "not valid YAML"),
        ("- a", "does not hold settings"),
    ],
    ids=["repeated key", "aliases", "merges", "cycle", "size", "date", "code", "list"],
)
def test_an_unusable_config_file_is_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"a\.yaml .*{message}"):
        load_settings(Outer, tmp_path / "a.yaml")


def test_an_output_folder_resumes_finishes_and_restarts(tmp_path):
    assert not claim_output(tmp_path, "a run", {"a": {"b": (1,)}})
    (tmp_path / "result").touch()
    assert not claim_output(tmp_path, "a run", {"a": {"b": (1,)}})
    mark_finished(tmp_path)
    assert claim_output(tmp_path, "a run", {"a": {"b": (1,)}})
    with pytest.raises(UserError, match=r"a\.b was \[1\] and is now 2"):
        claim_output(tmp_path, "a run", {"a": {"b": 2}})
    (tmp_path / "notes").touch()
    assert not claim_output(tmp_path, "a run", {"a": {"b": 2}}, restart=True)
    assert (tmp_path / "notes").exists() and not (tmp_path / "result").exists()


def test_a_run_whose_result_is_gone_is_not_finished(tmp_path):
    claim_output(tmp_path, "a run", {})
    (tmp_path / "result").touch()
    mark_finished(tmp_path)
    (tmp_path / "result").unlink()
    assert not claim_output(tmp_path, "a run", {})


@pytest.mark.parametrize("text", ["", "[]", '{"kind": "a run"}'])
def test_a_damaged_claim_is_named(tmp_path, text):
    (tmp_path / ".claim.json").write_text(text)
    with pytest.raises(UserError, match=r"\.claim\.json is damaged"):
        claim_output(tmp_path, "a run", {})


@pytest.mark.parametrize("pattern", ["../*", "..", "link/*"])
def test_a_restart_deletes_nothing_outside_its_folder(tmp_path, pattern):
    (tmp_path / "neighbour").touch()
    claim_output(tmp_path / "out", "a run", {}, outputs=[pattern])
    (tmp_path / "out" / "link").symlink_to(tmp_path)
    with contextlib.suppress(UserError):
        claim_output(tmp_path / "out", "a run", {}, restart=True)
    assert (tmp_path / "neighbour").exists()


def test_a_foreign_folder_is_refused_even_on_restart(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(UserError, match=r"thesis\.tex"):
        claim_output(tmp_path, "a run", {}, restart=True)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 45)
    rows = [shards.Row(str(i), bytes([i]) * i, f"é {i}", "test" if i % 3 else None, {"n": i}) for i in range(1, 101)]
    shards.write_dataset(tmp_path, rows, {"note": 1})
    return rows


def test_rows_come_back_from_shards(tmp_path, rows):
    stored = pickle.loads(pickle.dumps(shards.Shards(tmp_path)))
    assert list(stored) == [stored[i] for i in range(len(stored))] == rows
    assert [stored.image(i) for i in (99, 0, 45)] == [rows[i].image for i in (99, 0, 45)]
    assert list(stored.column("metadata")) == [row.metadata for row in rows]
    assert pq.read_table(sorted(tmp_path.glob("*.parquet")))["text"].to_pylist() == [row.text for row in rows]


@pytest.mark.parametrize(("lost", "message"), [("manifest.json", "unfinished"), ("shard-00001.parquet", "has lost")])
def test_an_incomplete_dataset_is_refused(tmp_path, rows, lost, message):
    (tmp_path / lost).unlink()
    with pytest.raises(UserError, match=message):
        shards.Shards(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file": "../shard-00000.parquet"}, "not a dataset's manifest"),
        ({"rows": None}, "not a dataset's manifest"),
        ({"rows": 46}, "not the shard that the manifest lists"),
        ({"file": "shard-00001.parquet"}, "not the shard that the manifest lists"),
    ],
)
def test_a_manifest_must_describe_its_shards(tmp_path, rows, change, message):
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    manifest["shards"][0] |= change
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=message):
        shards.Shards(tmp_path)[0]


@pytest.mark.parametrize("read", [list, lambda stored: stored[98], lambda stored: stored.image(98)])
def test_one_changed_byte_in_a_shard_is_noticed(tmp_path, rows, read):
    path = tmp_path / "shard-00002.parquet"
    path.write_bytes(path.read_bytes().replace(rows[98].image, b"?" + rows[98].image[1:]))
    with pytest.raises(UserError, match=r"shard-00002\.parquet is damaged"):
        read(shards.Shards(tmp_path))


def test_a_restart_never_replaces_what_another_command_made(tmp_path):
    claim_output(tmp_path, "a model", {})
    (tmp_path / "weights").write_text("hours of training")
    mark_finished(tmp_path)
    with pytest.raises(UserError, match="holds a model, and is left as it is"):
        claim_output(tmp_path, "imported lines", {}, restart=True)
    assert claim_output(tmp_path, "a model", {})
