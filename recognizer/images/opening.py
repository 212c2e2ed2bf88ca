"""Opening an image file, with errors that name it."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from recognizer.images.sizes import check_size, too_large
from synthgen.common.errors import UserError

ImageFile = str | os.PathLike[str] | bytes

# Pillow's decoders raise all of these.
DAMAGE = (
    OSError,
    SyntaxError,
    ValueError,
    TypeError,
    EOFError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    struct.error,
)
# Named, because some of Pillow's other decoders start outside programs.
_DECODERS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "JPEG2000", "PPM")

# Pillow warns of large images and of odd metadata. What matters of either becomes an error here. The filter is set
# once, because setting and restoring it around each file is not safe among threads.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin|PngImagePlugin)$")


def name_of(source: object, otherwise: str = "The image") -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def open_binary(source: ImageFile) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")


@contextmanager
def open_image(source: ImageFile) -> Iterator[Image.Image]:
    """Open a file without decoding it. A fault, now or while decoding, becomes an error that names the file."""
    with explained(name_of(source)), open_binary(source) as file:
        is_from_phone = file.read(8).endswith(b"ftyp")
        with Image.open(file, formats=_phone_decoders() if is_from_phone else _DECODERS) as image:
            check_size(image.size, name_of(source))
            yield image


@cache
def _phone_decoders() -> tuple[str, ...]:
    import pillow_heif  # slow to load, and seldom needed

    pillow_heif.register_heif_opener()
    return "AVIF", "HEIF"


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(f"{name} does not exist. Check the path.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise UserError(f"{name} cannot be opened: {error.strerror}. Check the path and its permissions.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"{name} is not an image that can be read. Save it as PNG, JPEG or TIFF.") from error
    except Image.DecompressionBombError as error:
        raise too_large(name) from error
    except DAMAGE as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{name} is damaged or incomplete ({cause}). Copy or export it again.") from error
