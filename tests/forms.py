"""The ways in which people save a photo, and files that are no photo at all. Every interface is tried on both."""

import io
import struct
import zlib
from functools import partial

import numpy as np
import pillow_heif
from PIL import Image

from helpers import encoded, with_orientation


def as_heic(image):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=80)
    return file.getvalue()


def deep(image, peak, dtype=np.uint16):
    return Image.fromarray((np.asarray(image.convert("L")) * (peak / 255)).astype(dtype))


FORMS = {
    "progressive JPEG": lambda image: encoded(image, "JPEG", progressive=True, quality=90),
    "multi-picture JPEG": lambda image: encoded(image, "MPO", save_all=True, append_images=[image.rotate(90)]),
    "CMYK JPEG": lambda image: encoded(image.convert("CMYK"), "JPEG", quality=90),
    "JPEG with damaged EXIF": lambda image: encoded(image, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"),
    "JPEG with a video after it": lambda image: encoded(image, "JPEG") + b"\0\0\0\x18ftypmp42" + bytes(999),
    "HEIC": as_heic,
    "AVIF": lambda image: encoded(image, "AVIF"),
    "WebP": lambda image: encoded(image, "WEBP"),
    "TIFF": lambda image: encoded(image, "TIFF", compression="tiff_lzw"),
    "CMYK TIFF": lambda image: encoded(image.convert("CMYK"), "TIFF"),
    "BMP": lambda image: encoded(image, "BMP"),
    "GIF": lambda image: encoded(image, "GIF"),
    "JPEG 2000": lambda image: encoded(image, "JPEG2000"),
    "PGM": lambda image: encoded(image.convert("L"), "PPM"),
    "grey": lambda image: encoded(image.convert("L")),
    "grey with alpha": lambda image: encoded(image.convert("LA")),
    "palette": lambda image: encoded(image.quantize()),
    "RGBA": lambda image: encoded(image.convert("RGBA")),
    "16-bit PNG": lambda image: encoded(deep(image, 65535)),
    "16-bit PGM": lambda image: encoded(deep(image, 65535), "PPM"),
    "12 bits in a 16-bit TIFF": lambda image: encoded(deep(image, 4095), "TIFF"),
    "float TIFF": lambda image: encoded(deep(image, 1, np.float32), "TIFF"),
    **{f"EXIF orientation {tag}": partial(with_orientation, orientation=tag) for tag in range(2, 9)},
    **{
        f"turned by {turn}, no tag": lambda image, turn=turn: encoded(image.rotate(turn, expand=True))
        for turn in (90, 180)
    },
}


def png_declaring(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return encoded(Image.new("RGB", (1, 1))).replace(
        encoded(Image.new("RGB", (1, 1)))[12:33], header + struct.pack(">I", zlib.crc32(header))
    )


def jpeg_declaring(side):
    return encoded(Image.new("RGB", (77, 77)), "JPEG").replace(
        struct.pack(">HH", 77, 77), struct.pack(">HH", side, side)
    )


UNREADABLE = [
    (b"", "empty"),
    (b"plain text", "not a picture"),
    (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
    (encoded(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "cut short"),
    (encoded(Image.effect_noise((99, 99), 50))[:2000], "cut short"),
    (png_declaring(60_000), "limit of 80 megapixels"),
    (png_declaring(10_000), "limit of 80 megapixels"),
    (jpeg_declaring(60_000), "limit of 256 megapixels"),
]
