"""Finding, reading and safely writing files."""

import codecs
import glob
import hashlib
import io
import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from synthgen.common.code_pages import code_page
from synthgen.common.errors import UserError

PARTIAL_SUFFIX = ".partial"
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_BLOCK_SIZE = 1 << 20
_SELDOM_BY_CHANCE = re.compile("[¡-ž‐-€]")  # a code page's bytes can spell other UTF-8, as those of ß« do
_STRAYS = "strays-as-cp1252"


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(_STRAYS, _as_cp1252)


def read_text(path: str | Path) -> str:
    """Read a text file in any usual encoding, and return it in NFC with plain newlines."""
    return decode_text(Path(path).read_bytes(), path)


def decode_text(data: bytes, path: str | Path, fallback: str | None = None) -> str:
    return unicodedata.normalize("NFC", "".join(text_blocks(io.BytesIO(data), path, fallback)))


def text_blocks(file: BinaryIO, path: str | Path, fallback: str | None = None) -> Iterator[str]:
    """Yield a file's text in blocks of bounded size, with plain newlines, and close the file.

    `fallback` is the encoding of a file that is not Unicode. Without it, that is worked out or the file refused.
    """
    # Plain ASCII fits every encoding, so the first block that holds anything else decides.
    sample = next((data for data in iter(lambda: file.read(_BLOCK_SIZE), b"") if not data.isascii() or 0 in data), None)
    file.seek(0)
    encoding = (unicode_encoding(sample) or fallback or code_page(sample, path)) if sample else "ascii"
    try:
        with io.TextIOWrapper(file, encoding, _STRAYS if encoding == "utf-8-sig" else "strict") as text:
            yield from iter(lambda: text.read(_BLOCK_SIZE), "")
    except UnicodeError:
        raise UserError(f"{path} is not a text file, or is damaged. Save it as plain text, in UTF-8.") from None


def unicode_encoding(sample: bytes) -> str | None:
    """Return the form of Unicode that a file starts in, or None if it needs a code page."""
    if 0 in sample or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        import chardet

        guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or ""
        return guess if guess.lower().startswith("utf") else "utf-8"
    # UTF-8 with a few bytes pasted in from elsewhere is still UTF-8. As a code page, every accent would be garbled.
    text = sample.decode("utf-8", "ignore")
    accents, strays = len(text) - len(text.encode("ascii", "ignore")), len(sample) - len(text.encode())
    return "utf-8-sig" if not strays or accents + bool(_SELDOM_BY_CHANCE.search(text)) > strays else None


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):  # a failed write names no file
            error.filename = str(path)
        raise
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
    for path in map(user_path, paths):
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


def printable(name: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, so that it can be stored and shown."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_clutter(name: str) -> bool:
    """Tell whether a file name is hidden, or one that operating systems leave behind."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def _is_wanted(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings) and not is_clutter(name)


def _walk(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    files = []
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in sorted(folders) if not is_clutter(name) and _is_new(Path(parent, name), seen)]
        files += [Path(parent, name) for name in names if _is_wanted(name, endings)]
    return sorted(files, key=natural_key)


def _is_new(folder: Path, seen: set[Path]) -> bool:
    """A link is followed unless it leads into, or up from, what is walked already."""
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    if any(target.is_relative_to(other) or other.is_relative_to(target) for other in seen):
        return False
    seen.add(target)
    return True
