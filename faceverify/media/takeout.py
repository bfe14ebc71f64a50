"""Google Takeout's JSON files: which photo each belongs to, when it was taken, and who is in it."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.media.sources import read_sidecar
from faceverify.media.versions import composed

_SUPPLEMENT = "supplemental-metadata"
_CLIPPED_AT = 46
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)


class Takeout(NamedTuple):
    title: str = ""
    taken: str | None = None  # in UTC
    people: tuple[str, ...] | None = None  # None if the file is not about a photo


class JsonFiles:
    """The JSON files of one folder.

    Each is named after its photo, perhaps with ".supplemental-metadata". That name is cut short, and a duplicate's
    number comes after it.
    """

    def __init__(self, paths_by_name: dict[str, str]) -> None:
        self._paths: dict[str, dict[str, str]] = defaultdict(dict)  # by the photo's name, then by number
        for name, path in paths_by_name.items():
            whole, number = _numbered(composed(name)[: -len(".json")])
            self._paths[whole][number] = path
            photo, _, last = whole.rpartition(".")
            if _SUPPLEMENT.startswith(last):
                self._paths[photo][number] = path
            self._paths[whole + number].setdefault("", path)

    def of(self, stem: str, suffix: str) -> str | None:
        """The path of a photo's JSON, if any.

        A photo that was uploaded with no extension has none in its JSON's name.
        """
        plain, number = _numbered(stem)
        for name, own_number in ((stem + suffix, ""), (plain + suffix, number), (stem, ""), (plain, number)):
            if path := self._paths.get(name, {}).get(own_number):
                return path
        namesakes = self._paths.get(clipped := _clipped(plain + suffix), {}) if self._paths else {}
        if not namesakes or clipped == plain + suffix:
            return None
        # Long names that begin alike are told apart only by the titles inside.
        titled = [path for path in namesakes.values() if len(namesakes) > 1 and _title(path).startswith(plain)]
        return titled[0] if len(titled) == 1 else namesakes.get(number) or namesakes.get("")


def _numbered(stem: str) -> tuple[str, str]:
    match = _NUMBERED.fullmatch(stem) if stem.endswith(")") else None
    return (match[1], match[2] or "") if match else (stem, "")


def _clipped(name: str) -> str:
    """A name cut short as Takeout cuts it, which counts an emoji as two characters."""
    return name.encode("utf-16-le", "surrogatepass")[: 2 * _CLIPPED_AT].decode("utf-16-le", "ignore")


def _title(path: str) -> str:
    with suppress(FaceVerifyError):
        return composed(read_takeout(path).title)
    return ""


def read_takeout(path: str) -> Takeout:
    """Read Takeout's JSON. Another program's gives an empty result, and an error gives only the cause."""
    try:
        fields = json.loads(read_sidecar(path))
    except (ValueError, RecursionError) as error:
        raise FaceVerifyError(f"not valid JSON ({error})") from error
    if not isinstance(fields, dict) or not ("photoTakenTime" in fields or {"title", "people"} <= fields.keys()):
        return Takeout()
    people = fields["people"] if isinstance(fields.get("people"), list) else []
    names = (person.get("name") for person in people[: limits.FACES_IN_PHOTO] if isinstance(person, dict))
    return Takeout(
        str(fields.get("title", "")),
        _time(fields.get("photoTakenTime")),
        tuple(name for name in names if isinstance(name, str)),
    )


def _time(field: Any) -> str | None:
    """A timestamp as an ISO time. Zero stands for no date, and a scan may be dated before 1970."""
    with suppress(TypeError, KeyError, ValueError, OverflowError):
        if seconds := int(field["timestamp"]):
            return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
    return None
