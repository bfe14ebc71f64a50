"""The ways in which people save a photo, and files that are no photo at all. Every interface is tried on both."""

import io
import struct
import zlib
from functools import partial

import av
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from helpers import TO_STORED, encoded, with_orientation


def as_heic(image):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=80)
    return file.getvalue()


def deep(image, peak, dtype=np.uint16):
    return Image.fromarray((np.asarray(image.convert("L")) * (peak / 255)).astype(dtype))


def deep_colour(image, peak, dtype=np.uint16):
    return (np.asarray(image.convert("RGB")) * (peak / 255)).astype(dtype)


def as_tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def stored(image, orientation):
    """The pixels that show as `image` once the orientation is applied."""
    return image.transpose(Image.Transpose(TO_STORED[orientation])) if orientation > 1 else image


def as_dng(image, orientation=1, preview=None, monochrome=False, taken=None):
    """A raw file whose sensor has four pixels for each of the image's, with a JPEG preview if one is given."""
    light = (np.asarray(stored(image.convert("RGB"), orientation)) / 255) ** 2.2 * 4095
    mosaic = np.empty((2 * light.shape[0], 2 * light.shape[1]), np.uint16)
    for row, column in np.ndindex(2, 2):
        mosaic[row::2, column::2] = light[..., row + column]
    xyz_to_camera = [3240, -1537, -499, -969, 1876, 42, 56, -204, 1057]  # sRGB's, in thousandths
    camera = [
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (50721, "2i", 9, [part for value in xyz_to_camera for part in (value, 1000)]),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    if monochrome:
        mosaic = light[..., 1].repeat(2, 0).repeat(2, 1).astype(np.uint16)
        camera, sensor = camera[:3], sensor[2:]
    if taken:
        camera.append((36867, "s", 0, taken))
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if preview:
            pixels = np.asarray(stored(preview, orientation))
            writer.write(
                pixels, compression="jpeg", rowsperstrip=len(pixels), subfiletype=1, subifds=1, extratags=camera
            )
        writer.write(mosaic, photometric="cfa", subfiletype=0, extratags=sensor + ([] if preview else camera))
    kinds = [struct.pack("<HHIH", 262, 3, 1, kind) for kind in (32803, 34892)]  # filter array, and linear raw
    return file.getvalue().replace(*kinds) if monochrome else file.getvalue()


def as_video(
    pictures, container="mp4", codec="libx264", *, rate=10, key_every=10, orientation=1, tags=(), x264="", **muxing
):
    """A clip of these pictures, `rate` a second, which shows upright once its orientation is applied."""
    with av.open(file := io.BytesIO(), "w", format=container, container_options=muxing) as output:
        output.metadata.update(tags)
        options = {"libx265": {"x265-params": "log-level=none"}, "libvpx-vp9": {"cpu-used": "8"}}.get(codec, {})
        stream = output.add_stream(
            codec, rate, options | {"g": str(key_every)} | ({"x264-params": x264} if x264 else {})
        )
        stream.width, stream.height = stored(pictures[0], orientation).size
        stream.bit_rate, stream.pix_fmt = 1_000_000, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if orientation > 1:
            degrees = {3: 180, 4: 180, 5: -90, 6: -90, 7: 90, 8: 90}.get(orientation, 0)
            stream.set_display_rotation(degrees, hflip=orientation in (2, 4, 5, 7))
        for picture in pictures:
            output.mux(stream.encode(av.VideoFrame.from_image(stored(picture, orientation))))
        output.mux(stream.encode())
    return file.getvalue()


FORMS = {
    "progressive JPEG": lambda image: encoded(image, "JPEG", progressive=True, quality=90),
    "multi-picture JPEG": lambda image: encoded(image, "MPO", save_all=True, append_images=[image.rotate(90)]),
    "CMYK JPEG": lambda image: encoded(image.convert("CMYK"), "JPEG", quality=90),
    "JPEG with damaged EXIF": lambda image: encoded(image, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"),
    "JPEG with a video after it": lambda image: encoded(image, "JPEG") + b"\0\0\0\x18ftypmp42" + bytes(999),
    "JPEG with no end marker": lambda image: encoded(image, "JPEG", progressive=True)[:-2],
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
    "16-bit WhiteIsZero TIFF": lambda image: as_tiff(~np.asarray(deep(image, 65535)), photometric="miniswhite"),
    "12-bit colour in a 16-bit TIFF": lambda image: as_tiff(deep_colour(image, 4095), photometric="rgb"),
    "12-bit colour in a 16-bit PNG": lambda image: imagecodecs.png_encode(deep_colour(image, 4095)),
    "float RGB TIFF": lambda image: as_tiff(deep_colour(image, 1, np.float32), photometric="rgb"),
    "DNG": lambda image: as_dng(image, 6),
    "DNG with a preview": lambda image: as_dng(image, 8, image),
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


def write_clip(path, portraits):
    """Two seconds of each portrait."""
    frames = [Image.new("RGB", (320, 240), "gray") for _ in portraits]
    for frame, portrait in zip(frames, portraits, strict=True):
        frame.paste(Image.open(portrait).resize((138, 168)), (90, 30))
    path.write_bytes(as_video([frame for frame in frames for _ in range(20)]))
