"""Reading a study's own picture, as a browser would show it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wuglab.errors import InputError

LONGEST_SIDE = 4096
# Pillow hands some other formats to outside programs, and a study may come from a stranger.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def measure(path: Path, place: str) -> tuple[int, int]:
    """The width and height once upright."""
    with _opened(path, place) as image:
        # Pillow already reports a TIFF's size upright.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation)
        return image.size[::-1] if turned in (5, 6, 7, 8) else image.size


def read_image(path: Path, place: str) -> Image.Image:
    """Upright and RGBA, without the file's metadata, which participants should not get."""
    with _opened(path, place) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # Pillow would clip these to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        upright = upright.convert("RGBA")
        upright.info.clear()
        return upright


@contextmanager
def _opened(path: Path, place: str) -> Iterator[Image.Image]:
    too_large = InputError(
        f"{place}: {path.name} is too large. Scale it down to {LONGEST_SIDE:,} pixels a side or less."
    )
    if not path.is_file():
        raise InputError(f"{place}: there is no file {path}. Correct the name, or add the file.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if max(image.size) > LONGEST_SIDE:
                raise too_large
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or in another format"
        raise InputError(
            f"{place}: cannot read {path.name}: {cause}. Save it again as PNG or JPEG."
        ) from None
