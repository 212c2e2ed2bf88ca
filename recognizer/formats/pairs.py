"""Each line or page beside a text file of the same name, as NAME.png and NAME.gt.txt, or a corrected reading."""

from pathlib import Path

from recognizer.formats.file_set import Source
from recognizer.formats.text_files import read_ground_truth
from recognizer.records import Dataset, Record
from synthgen.common.errors import UserError

SUFFIX = ".gt.txt"
_LINE_IMAGE_KINDS = ("", ".bin", ".nrm")  # OCRopus and Calamari write NAME.bin.png


def detect(source: Source) -> bool:
    return bool(_transcriptions(source))


def read(source: Source) -> Dataset:
    records: list[Record] = []
    for file in _transcriptions(source):
        if file in source.corrections:
            records += source.corrected(file, read_ground_truth(file))
            continue
        if (image := _image(source, file)) is None:
            source.skip("transcriptions without an image", source.name(file))
            continue
        try:
            records += source.line(image, read_ground_truth(file))
        except UserError as error:
            source.note_image(image)
            source.skip("unreadable transcriptions", error)
    source.skip_unlabelled_images()
    return Dataset(records)


def _transcriptions(source: Source) -> list[Path]:
    """The .gt.txt files or, where there are none, the .txt files if most of them have an image."""
    plain = source.with_suffix(".txt")
    corrected = [file for file in plain if file in source.corrections]
    if marked := source.with_suffix(SUFFIX):
        return list(dict.fromkeys(marked + corrected))
    with_image = sum(file in source.corrections or _image(source, file) is not None for file in plain)
    return plain if with_image > len(plain) / 2 else corrected


def _image(source: Source, file: Path) -> Path | None:
    stem = file.name[: -len(SUFFIX)] if file.name.lower().endswith(SUFFIX) else file.stem
    images = (source.images.inside(file.parent, stem + kind) for kind in _LINE_IMAGE_KINDS)
    documents = (file.with_name(stem + suffix) for suffix in (".pdf", ".PDF"))
    return next(filter(None, images), None) or next(filter(Path.is_file, documents), None)
