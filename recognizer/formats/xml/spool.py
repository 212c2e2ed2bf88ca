"""Lines that were cut while their page was at hand, kept as PNG in a temporary file until they are stored."""

import os
from dataclasses import dataclass
from typing import IO

from recognizer.images.loading import load_grey
from synthgen.common.types import GreyImage
from synthgen.shards import encode_png


@dataclass(frozen=True)
class SpooledLine:
    file: IO[bytes]
    start: int
    length: int
    digest: str

    def encoded(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.length)

    def cut(self) -> GreyImage:
        return load_grey(self.encoded())


@dataclass(frozen=True)
class Spool:
    file: IO[bytes]

    def add(self, line: GreyImage, digest: str) -> SpooledLine:
        start = self.file.seek(0, os.SEEK_END)
        return SpooledLine(self.file, start, self.file.write(encode_png(line)), digest)
