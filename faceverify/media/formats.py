"""Telling kinds of file apart by their first bytes."""

HEAD_BYTES = 640
JPEG, PNG, FUJI_RAW = b"\xff\xd8\xff", b"\x89PNG", b"FUJIFILMCCD-RAW"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TIFF_LIKE_RAW = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0")  # Olympus and Panasonic
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".orf", ".rw2", ".raf", ".pef", ".srw")
# Pillow's other decoders are for formats nobody keeps photos in, and one of them runs Ghostscript.
PILLOW_FORMATS = ("PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")

_HEIF_BRANDS = frozenset(b"heic heix heim heis hevc hevx mif1 msf1 avif avis".split())
_SOUND_BRANDS = frozenset({b"M4A ", b"M4B ", b"M4P "})
_QUICKTIME_BOXES = (b"moov", b"mdat", b"wide", b"free", b"skip", b"pnot")  # older files begin with any of these


def brands(head: bytes) -> set[bytes]:
    """The standards that an ISO base media file says it follows."""
    end = min(int.from_bytes(head[:4]), len(head)) if head[4:8] == b"ftyp" else 0
    return {head[start : start + 4] for start in range(8, end, 4)}


def is_heif(head: bytes) -> bool:
    """Whether the file is HEIC or AVIF."""
    return not brands(head).isdisjoint(_HEIF_BRANDS)


def is_heic(head: bytes) -> bool:
    return is_heif(head) and brands(head).isdisjoint((b"avif", b"avis"))


def is_cr3(head: bytes) -> bool:
    return head[4:12] == b"ftypcrx "


def demuxer(head: bytes) -> str | None:
    """FFmpeg's name for a video's container. It is never left to guess, since some formats name other files to open."""
    if head[4:8] == b"ftyp":
        return None if is_heif(head) or is_cr3(head) or head[8:12] in _SOUND_BRANDS else "mov"
    if (head[:1] == b"\0" and head[4:8] in _QUICKTIME_BOXES) or head[4:8] == b"mdat":
        return "mov"
    if head.startswith(b"\x1aE\xdf\xa3"):
        return "matroska"
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return "avi"
    if head.startswith(b"\0\0\1"):
        return {b"\xba": "mpeg", b"\xb3": "mpegvideo"}.get(head[3:4])
    # A transport stream has a G at the start of each packet; camcorders put four bytes of time before it.
    is_stream = b"GGGG" in (head[0::188], head[4::192]) and b"\0" in head
    return "mpegts" if is_stream and not head.startswith((JPEG, PNG, b"GIF8", b"BM", b"P5", b"P6", *TIFF)) else None
