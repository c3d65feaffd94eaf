"""Decode image files and measure each one into a record of fixed size."""

import hashlib
import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from reid_audit.support.arrays import Array

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 256 * 2**20
SHARPNESS_PIXELS = 64 * 128
THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH = 32, 16
# Pillow knows more, but some of those, such as EPS, hand the file to an interpreter.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
# The record of an unreadable file is all zeros.
RECORD = np.dtype(
    [
        ("width", "<i4"),
        ("height", "<i4"),
        ("digest", "<u8"),
        ("phash", "<u8"),
        ("sharpness", "<f8"),
        ("exif_time", "S25"),
        ("thumbnail", "u1", (THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH, 3)),
    ]
)


@contextmanager
def strict_decoding() -> Iterator[None]:
    """Refuse truncated files, which re-identification toolboxes tell Pillow to pad, and keep Pillow quiet."""
    from PIL import ImageFile

    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


def decode(content: bytes) -> "Image":
    """Raises whatever Pillow's decoders raise on a bad file, which is many kinds of exception."""
    from PIL import Image

    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise ValueError("too many pixels")
    image.load()
    return image


def measure_files(files: Iterable[str]) -> Array:
    """One `RECORD` for each file."""
    records = []
    with strict_decoding():
        for file in files:
            try:
                with io.FileIO(file) as stream:
                    records.append(_measure(stream.readall()))
            except ImportError:
                raise
            except Exception:
                records.append((0, 0, 0, 0, 0.0, "", 0))
    return np.array(records, RECORD)


def _measure(content: bytes) -> tuple[object, ...]:
    import cv2
    import imagehash

    image = decode(content)
    colour = eight_bit_colour(image)
    return (
        image.width,
        image.height,
        int.from_bytes(hashlib.sha256(content).digest()[:8]),
        int.from_bytes(np.packbits(imagehash.phash(image).hash).tobytes()),
        _sharpness(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)),
        _exif_time(image),
        cv2.resize(colour, (THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT), interpolation=cv2.INTER_AREA),
    )


def eight_bit_colour(image: "Image") -> Array:
    if not image.mode.startswith(("I", "F")):
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    # Pillow would clip deep images to white. Sensors often fill only 10 to 14 of the 16 bits.
    levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
    top = float(levels.max())
    white = 1 if top <= 1 else 2 ** max(8, int(top).bit_length()) - 1
    return np.dstack([np.rint(levels * (255 / white)).astype(np.uint8)] * 3)


def _sharpness(grey: Array) -> float:
    import cv2

    # One area rather than one shape, so that scenes and vehicles are not squeezed along one axis.
    scale = math.sqrt(SHARPNESS_PIXELS / grey.size)
    if scale != 1:
        height, width = (max(1, round(side * scale)) for side in grey.shape)
        grey = cv2.resize(
            grey, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        )
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item() ** 2)


def _exif_time(image: "Image") -> str:
    if "exif" not in image.info and image.format != "TIFF":
        return ""
    from PIL.ExifTags import IFD, Base

    # Damaged metadata leaves the pixels usable.
    with suppress(Exception):
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif)}
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", tags[Base.DateTimeOriginal])[:6])
        offset = re.match(r"[+-][01]\d:[0-5]\d", str(tags.get(Base.OffsetTimeOriginal)), re.ASCII)
        return datetime(year, month, day, hour, minute, second).isoformat() + (offset[0] if offset else "")
    return ""
