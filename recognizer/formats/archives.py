"""ZIP files, as Transkribus and eScriptorium export them. Each is unpacked once, into the cache."""

import logging
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from synthgen.common.errors import UserError
from synthgen.common.files import PARTIAL_SUFFIX, cache_dir, digest

log = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 20_000_000_000
MAX_MEMBERS = 1_000_000
MAX_GROWTH, SMALL_BYTES = 200, 200_000_000  # scans and XML never shrink so far, unless there are few of them
_UTF_8_NAMES, _ENCRYPTED = 0x800, 0x1  # bits of a member's flags


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpacked(path: Path) -> Path:
    """Return the folder of a ZIP file's contents, named as the file is. Any other path is returned as it is."""
    if not is_archive(path):
        return path
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check(path, members)
            key = digest(path.stem, [(member.filename, member.CRC, member.file_size) for member in members])
            folder = cache_dir("archives") / key / (path.stem.strip(".") or "archive")
            with FileLock(folder.parent.with_suffix(".lock")):
                # A cleaner of caches may have taken some of the files.
                if not all((folder / _name(member)).exists() for member in members) or not folder.is_dir():
                    log.info("Unpacking %s into %s.", path, folder)
                    _unpack(archive, folder)
            return folder
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Download it again, or unpack it yourself.") from error


def _check(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """`zipfile` gives no more of a member than its stated size, so the sizes can be trusted."""
    size = sum(member.file_size for member in members)
    most = min(MAX_UNPACKED_BYTES, max(SMALL_BYTES, MAX_GROWTH * path.stat().st_size))
    if size > most or len(members) > MAX_MEMBERS:
        raise UserError(
            f"{path}, with {size / 1e6:,.0f} MB in {len(members):,} files, is past the limit of {most / 1e6:,.0f} MB "
            f"unpacked or {MAX_MEMBERS:,} files. Unpack it yourself."
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise UserError(f"{path} needs a password. Unpack it yourself.")


def _name(member: zipfile.ZipInfo) -> Path:
    """The member's place in the folder, which it cannot leave."""
    name = member.filename
    if not member.flag_bits & _UTF_8_NAMES:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    return Path(*(part for part in parts if part.strip(". ")))


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    partial = folder.with_name(folder.name + PARTIAL_SUFFIX)
    shutil.rmtree(folder.parent, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        for member in archive.infolist():
            target = partial / _name(member)
            is_folder = member.filename.endswith(("/", "\\")) or target == partial
            (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
            if not is_folder:
                if target.exists():
                    raise ValueError(f"it holds {member.filename} twice")
                with archive.open(member) as content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
