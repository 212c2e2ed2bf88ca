"""Finding the image that a transcription names, after the moves and conversions that collections go through."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from recognizer.images.loading import IMAGE_SUFFIXES
from synthgen.common.files import find_files, is_clutter

_IMAGE_FOLDERS = ("images", "image", "img", "imgs", "lines", "scans", "jpg", "png", "tif", "tiff")
_BYTES_AS_LATIN = {0xDC00 + byte: byte for byte in range(128, 256)}  # in a file name that is not UTF-8


class ImageFinder:
    """Lists each folder once. A name's suffix may be left out or have changed, and so may its case."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[Path, dict[str, Path]] = {}
        self._trees: dict[Path, dict[str, list[Path]]] = {}

    def inside(self, folder: Path, name: str) -> Path | None:
        if folder not in self._folders:
            images = [path for path in sorted(folder.glob("*")) if _is_image(path.name)]
            exact = {path.stem: path for path in images} | {path.name: path for path in images}
            self._folders[folder] = {name_key(path.name): path for path in images} | exact
        return self._folders[folder].get(name) or self._folders[folder].get(name_key(name))

    def near(self, file: Path, name: str) -> Path | None:
        """Look beside the file, in the folder above, and in an `images` folder of either."""
        folders = [file.parent, file.parent.parent]
        folders += [folder / child for folder in folders for child in _IMAGE_FOLDERS]
        return next((image for folder in folders if (image := self.inside(folder, name))), None)

    def of_page(self, file: Path, name: str) -> Path | None:
        """Find the image of an XML file, which gives its name or, as in an OCR-D workspace, a path from the root."""
        # The name inside the file goes stale when a pair is renamed, and may then belong to another page.
        if image := self.near(file, file.stem):
            return image
        *folders, base = PureWindowsPath(name).parts or [""]
        starts = [file.parent, file.parent.parent, self._root] if folders else []
        places = (absolute(start.joinpath(*folders)) for start in starts)
        images = (self.inside(place, base) for place in places if os.path.isdir(place))  # noqa: PTH112
        return next(filter(None, images), None) or self.near(file, base)

    def candidates(self, table: Path, name: str) -> list[Path]:
        """Follow the path that a table gives or, if its folder is gone or not given, search by the name alone."""
        *folders, base = name.replace("\\", "/").split("/")
        starts = [table.parent, self._root, table.parent.parent] if folders else [table.parent]
        for start in starts:
            folder = Path(os.path.normpath(start / "/".join([*folders, ""])))
            if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
                continue
            if image := self.inside(folder, base):
                return [image]
            if folders:  # a namesake in another folder would be another line
                return []
        trees = [table.parent, self._root, *(table.parent.parent / child for child in _IMAGE_FOLDERS)]
        images = next(filter(None, map(self._tree, trees)), {}).get(name_key(base), [])
        return [image for image in images if [image.parent.name] == folders[-1:]] or images

    def _tree(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._trees:
            self._trees[folder] = defaultdict(list)
            for image in find_files([folder], IMAGE_SUFFIXES) if folder.is_dir() else []:
                self._trees[folder][name_key(image.name)].append(image)
        return self._trees[folder]


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (Path.resolve would follow links away from the images)


def _is_image(name: str) -> bool:
    return name.lower().endswith(tuple(IMAGE_SUFFIXES)) and not is_clutter(name)


def name_key(name: str) -> str:
    """What stays of an image's name when it is converted, or copied between systems."""
    stem = name.rpartition(".")[0] if _is_image(name) else name
    return unicodedata.normalize("NFC", stem.translate(_BYTES_AS_LATIN)).casefold()
