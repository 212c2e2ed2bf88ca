"""Each line or page beside a text file of the same name, as NAME.png and NAME.gt.txt."""

from collections import Counter
from pathlib import Path

from recognizer.formats.file_set import Source
from recognizer.formats.splits.naming import ChoiceNeeded
from synthgen.common.errors import UserError

SUFFIX = ".gt.txt"
_LINE_IMAGE_KINDS = ("", ".bin", ".nrm")  # OCRopus and Calamari write NAME.bin.png


def read(source: Source) -> None:
    for file in _transcriptions(source):
        source.used.add(file)
        if (image := _image(source, file)) is None:
            source.skip("transcriptions without an image", source.name(file))
            continue
        try:
            source.line(image, source.text(file), file)
        except ChoiceNeeded:
            raise
        except UserError as error:
            source.note_image(image)
            source.skip("unreadable transcriptions", error)


def _transcriptions(source: Source) -> list[Path]:
    """The .gt.txt files, and the .txt files that have an image. Beside .gt.txt, OCRopus puts its readings in .txt."""
    files = source.label_files(".txt")
    marked = {file for file in files if file.name.lower().endswith(SUFFIX)}
    folders = {file.parent for file in marked}
    plain = [file for file in files if file.parent not in folders]
    with_image = {file for file in plain if _image(source, file)}
    # Where nearly all have an image, the few others have lost theirs, and are no tables.
    paired, total = Counter(file.parent for file in with_image), Counter(file.parent for file in plain)
    lost = (file for file in set(plain) - with_image if 2 * paired[file.parent] > total[file.parent])
    wanted = marked | with_image | {file for file in lost if not source.splits.of_name(file)}
    return [file for file in files if file in wanted]


def _image(source: Source, file: Path) -> Path | None:
    stem = file.name[: -len(SUFFIX)] if file.name.lower().endswith(SUFFIX) else file.stem
    images = (source.images.inside(file.parent, stem + kind) for kind in _LINE_IMAGE_KINDS)
    documents = (file.with_name(stem + suffix) for suffix in (".pdf", ".PDF"))
    return next(filter(None, images), None) or next(filter(Path.is_file, documents), None)
