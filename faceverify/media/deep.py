"""Pictures with more than eight bits a sample.

Pillow keeps only the top byte of deep colour, ignores WhiteIsZero in deep grey, and cannot open float colour.
"""

import io

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from faceverify import limits
from faceverify.media import formats, tiff
from faceverify.media.headers import read_header
from faceverify.media.sources import check_pixels

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_SEPARATE_PLANES = 2
_DEPTH = 32997  # the tag for a volume's number of slices
_ALPHA = (1, 2)  # what a TIFF's extra sample may be, besides a saved selection
_BLOWN_OUT = 0.01  # the share of a float picture that may be brighter than white: a lamp or the sun


def open_deep(content: bytes, label: str) -> tuple[Image.Image, int] | None:
    """A deep grey or RGB TIFF or PNG in eight bits, as stored, and its orientation. None for any other file."""
    file, first = io.BytesIO(content), None
    if content.startswith(formats.TIFF):
        first = tiff.Directory(file)
        is_grey_or_rgb = first.number(Tag.PhotometricInterpretation, _BLACK_IS_ZERO) <= _RGB
        if first.number(Tag.BitsPerSample) not in (16, 24, 32, 64) or not is_grey_or_rgb:
            return None
    elif not (content.startswith(formats.PNG) and content[24:25] == b"\x10"):
        return None
    header = read_header(file, content[: formats.HEAD_BYTES])
    samples_each = first.number(Tag.SamplesPerPixel, 1) * first.number(_DEPTH, 1) if first is not None else 4
    if not all(header.size):
        return None  # Its header is damaged, so no limit could be checked here.
    check_pixels(header.size[0] * header.size[1] * max(1, samples_each // 4), limits.OTHER_PIXELS, label)

    import imagecodecs

    if first is None:
        samples = np.atleast_3d(imagecodecs.png_decode(content))
        colours, has_alpha = 3 if samples.shape[2] > 2 else 1, samples.shape[2] in (2, 4)
        return to_eight_bits(samples[..., :colours], samples[..., -1] if has_alpha else None), header.upright_by
    samples = imagecodecs.tiff_decode(content)
    in_planes = samples.ndim == 3 and first.number(Tag.PlanarConfiguration) == _SEPARATE_PLANES
    samples = np.moveaxis(samples, 0, 2) if in_planes else np.atleast_3d(samples)
    photometric = first.number(Tag.PhotometricInterpretation, _BLACK_IS_ZERO)
    colours = 3 if photometric == _RGB else 1
    alpha = samples[..., colours] if first.number(Tag.ExtraSamples) in _ALPHA else None
    return to_eight_bits(samples[..., :colours], alpha, photometric == _WHITE_IS_ZERO), header.upright_by


def narrowed(image: Image.Image) -> Image.Image:
    """Deep grey that Pillow has decoded, in eight bits. Pillow's own conversion would clip it to white."""
    is_negative = getattr(image, "tag_v2", {}).get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
    return to_eight_bits(np.atleast_3d(np.asarray(image)), None, is_negative)


def to_eight_bits(colours: np.ndarray, alpha: np.ndarray | None, is_negative: bool = False) -> Image.Image:
    """Scale so that the brightest samples become white, since files fill 10, 12 or 16 bits, or hold floats."""
    white = _white(colours)
    planes = [_scaled(colours[..., plane], white, is_negative) for plane in range(colours.shape[2])]
    image = Image.merge("RGB" if len(planes) == 3 else "L", planes)
    if alpha is not None:
        image.putalpha(_scaled(alpha, _white(alpha), False))
    return image


def _white(samples: np.ndarray) -> float:
    if samples.dtype.kind != "f":
        return max(float(samples.max()), 1)
    step = 1 + len(samples) // 500
    some = np.nan_to_num(samples[::step, ::step].astype(np.float32), posinf=0, neginf=0)
    return max(float(np.quantile(some, 1 - _BLOWN_OUT)), 0) or max(float(some.max()), 0) or 1


def _scaled(plane: np.ndarray, white: float, is_negative: bool) -> Image.Image:
    levels = np.nan_to_num(plane.astype(np.float32), copy=False)
    levels.clip(0, white, out=levels)
    levels *= 255 / white
    eight_bits = levels.round(out=levels).astype(np.uint8)
    return Image.fromarray(~eight_bits if is_negative else eight_bits)
