"""Finding, reading and safely writing files."""

import codecs
import glob
import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from synthgen.errors import UserError

PARTIAL_SUFFIX = ".partial"
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_ENCODING_SAMPLE_BYTES = 1 << 20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str | Path) -> str:
    """Read a text file in any usual encoding, and return it in NFC with plain newlines."""
    with open_text(path) as blocks:
        return unicodedata.normalize("NFC", "".join(blocks))


@contextmanager
def open_text(path: str | Path) -> Iterator[Iterator[str]]:
    """Yield a text file's blocks, of bounded size and with plain newlines, whatever its encoding."""
    path = Path(path)
    encoding = _detect_encoding(path)
    try:
        with path.open(encoding=encoding) as file:
            yield iter(lambda: file.read(_ENCODING_SAMPLE_BYTES), "")
    except UnicodeError:
        raise UserError(f"{path} starts as {encoding} text but is damaged further on. Save it as UTF-8.") from None


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_ENCODING_SAMPLE_BYTES)
        for mark, encoding in _BYTE_ORDER_MARKS:
            if sample.startswith(mark):
                return encoding
        # Spaces and Latin letters give UTF-16 its zero bytes, all on one side.
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if abs(even - odd) > max(1, len(sample) / 20, (even + odd) / 2):
            return "utf-16-be" if even > odd else "utf-16-le"
        if even + odd > max(8, len(sample) / 1000):
            raise UserError(f"{path} is not a text file. Save it as plain text, in UTF-8.")
        # Plain ASCII fits every candidate, so judge by the first block that holds anything else.
        while sample and sample.isascii():
            sample = file.read(_ENCODING_SAMPLE_BYTES)
        try:
            codecs.getincrementaldecoder("utf-8")().decode(sample, final=not file.read(1))
        except UnicodeDecodeError:
            return _legacy_encoding(path, sample)
    return "utf-8"


def _legacy_encoding(path: Path, sample: bytes) -> str:
    import charset_normalizer

    # Statistics cannot tell the Latin code pages apart on short texts, and Windows-1252 is by far the commonest.
    western = sample.decode("cp1252", errors="replace")
    looks_foreign = len(re.findall(r"[^\x00-\x7f]", western)) > max(8, len(western) / 3)
    # Where Polish and Czech code pages have letters, Windows-1252 has signs that never occur inside a word.
    if not looks_foreign and not re.search(r"\ufffd|[^\W\d][³¹¿¥£¾][a-z]", western):
        return "cp1252"
    candidates = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "koi8_r", "shift_jis", "gb18030"]
    match = charset_normalizer.from_bytes(sample, cp_isolation=candidates).best()
    if match is None:
        raise UserError(f"{path} is not text in a known encoding. Save it as plain text, in UTF-8.")
    return match.encoding


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def json_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_json(path: str | Path, value: Any) -> None:
    """Write readable JSON, all or nothing."""
    with atomic_write(path) as temporary:
        temporary.write_bytes((json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n").encode())


def cache_dir(name: str) -> Path:
    """Return a folder for files that can be rebuilt at any time."""
    folder = Path(os.environ.get("SYNTHGEN_CACHE") or platformdirs.user_cache_dir("synthgen")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*parts: Any) -> str:
    """Return a short fingerprint of bytes and JSON-like values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=os.fspath).encode()
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:24]


def user_path(path: str | Path) -> Path:
    """Expand ~, which not every shell does. A name such as Word's ~$letter.docx stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on such a name)


def find_files(paths: Iterable[str | Path], suffixes: Collection[str]) -> list[Path]:
    """Expand files, folders and patterns such as *.jpg, keeping the order given.

    A file named outright is returned whatever its suffix. `suffixes` are in lower case, with the dot.
    """
    endings = tuple(suffixes)
    found: list[Path] = []
    for path in (user_path(path) for path in paths):
        if path.is_dir():
            found += _walk(path, endings)
        elif path.exists():
            found.append(path)
        elif matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (Path.glob refuses absolute patterns)
            for match in sorted(map(Path, matches), key=natural_key):
                if match.is_dir():
                    found += _walk(match, endings)
                elif _is_wanted(match.name, endings):
                    found.append(match)
        else:
            raise UserError(f"{path} does not exist. Check the spelling and the current folder.")
    return found


def natural_key(path: str | Path) -> list[tuple[list[int | str], str]]:
    """Sort key under which page2 comes before page10."""
    return [
        ([int(piece) if i % 2 else piece.casefold() for i, piece in enumerate(re.split("([0-9]+)", part))], part)
        for part in Path(path).parts
    ]


def is_clutter(name: str) -> bool:
    """Tell whether a file name is hidden, or one that operating systems leave behind."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def _is_wanted(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings) and not is_clutter(name)


def _walk(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        files += [Path(parent, name) for name in names if _is_wanted(name, endings)]
    return sorted(files, key=natural_key)
