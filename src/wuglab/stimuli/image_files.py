"""Reading a study's own picture, as a browser would show it."""

import io
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from wuglab import limits
from wuglab.errors import InputError

# Pillow hands some other formats to outside programs, and a study may come from a stranger.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def read_image(path: Path, place: str) -> Image.Image:
    """Upright, and RGBA. `place` is where the study names the file."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if max(image.size) <= limits.IMAGE_SIDE:
                return _as_rgba(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        pass
    except FileNotFoundError:
        raise InputError(
            f"{place}: there is no file {path}. Correct the name, or add the file."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, ImageCms.PyCMSError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or in another format"
        raise InputError(
            f"{place}: cannot read {path.name}: {cause}. Save the picture as PNG or JPEG."
        ) from None
    raise InputError(
        f"{place}: {path.name} is too large. Scale it down to {limits.IMAGE_SIDE:,} pixels a side."
    )


def measure(path: Path, place: str) -> tuple[int, int]:
    """Decodes the whole file, so that damage is found before a participant meets it."""
    try:
        status = path.stat()
    except OSError:
        return read_image(path, place).size  # which words the error
    return _measure(path, place, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=100_000)
def _measure(path: Path, place: str, version: tuple[int, int]) -> tuple[int, int]:
    return read_image(path, place).size


def _as_rgba(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    # Phones save in a wider gamut than sRGB. Without their profile, the colours would dull.
    if (profile := image.info.get("icc_profile")) and image.mode in ("RGB", "RGBA"):
        image = image.convert("RGBA")
        ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
        )
    return image.convert("RGBA")
