"""The faces that Picasa keeps in each folder's .picasa.ini."""

import configparser
import re
from typing import NamedTuple

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.media.regions import Area, area_within_photo
from faceverify.media.sources import read_sidecar
from faceverify.media.versions import composed

NAMES = ("picasa.ini", ".picasa.ini")  # the second replaced the first
_FACE = re.compile(r"rect64\(([0-9a-f]{1,16})\)\s*,\s*([0-9a-f]+)")


class PicasaFolder(NamedTuple):
    contacts: dict[str, str]  # names by identifier
    faces: dict[str, list[tuple[Area, str]]]  # by `file_key`, each with its contact's identifier


def file_key(name: str) -> str:
    """A file's name as Picasa compares it, ignoring case."""
    return composed(name).casefold()


def read_picasa(path: str) -> PicasaFolder:
    """Read a .picasa.ini. An error's message gives only the cause, since the caller knows the file."""
    ini = configparser.ConfigParser(strict=False, interpolation=None, delimiters=("=",), allow_no_value=True)
    try:
        lines = (line.strip(" \t\0") for line in re.split(r"[\r\n]+", read_sidecar(path).decode("utf-8-sig")))
        ini.read_file(["[Picasa]", *(line for line in lines if not line.startswith("="))])
    except UnicodeDecodeError as error:
        raise FaceVerifyError("not UTF-8 text, as Picasa writes it; save it as UTF-8") from error
    sections = {file_key(name): ini[name] for name in ini.sections()}
    # A contact is a name, an address and so on, between semicolons.
    contacts = {
        key: _unquoted(text or "").partition(";")[0].strip() for key, text in sections.get("contacts2", {}).items()
    }
    faces = {name: _faces(section.get("faces") or "") for name, section in sections.items()}
    return PicasaFolder({key: name for key, name in contacts.items() if name}, faces)


def _unquoted(value: str) -> str:
    """The value without its surrounding quotes, as Windows reads an INI file."""
    return value[1:-1] if value.startswith('"') and value.endswith('"') else value


def _faces(text: str) -> list[tuple[Area, str]]:
    faces = []
    for digits, contact in _FACE.findall(text.lower())[: limits.FACES_IN_PHOTO]:
        left, top, right, bottom = ((int(digits, 16) >> shift & 0xFFFF) / 0xFFFF for shift in (48, 32, 16, 0))
        if area := area_within_photo(left, top, right - left, bottom - top):
            faces.append((area, contact))
    return faces
