"""The limits on an image's size."""

from synthgen.common.errors import UserError

MAX_PIXELS = 170_000_000  # an A2 sheet at 600 dpi has 139 million
MAX_SIDE = 100_000  # pixels; a scroll of four metres at 600 dpi


def check_size(size: tuple[int, int], name: str) -> None:
    width, height = size
    if width * height > MAX_PIXELS or max(size) > MAX_SIDE:
        raise too_large(f"{name}, at {width:,} by {height:,} pixels,")
    if not width * height:
        raise UserError(f"{name} has no pixels. Crop or export it again.")


def too_large(name: str) -> UserError:
    return UserError(
        f"{name} is past the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side. Scale it down or cut it up."
    )
