"""People's names, IDs and metadata: what is accepted, and when two spellings are one name."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from faceverify import limits
from faceverify.errors import FaceVerifyError


def clean_name(name: str) -> str:
    # A longer one could not shrink to the limit, and is refused before the work of normalising it.
    name = name if len(name) > 4 * limits.NAME_CHARACTERS else unicodedata.normalize("NFC", name).strip()
    _check_text(name, "name")
    if not name_key(name):
        raise FaceVerifyError("the name is empty; give one")
    return name


def clean_id(exact_id: str | None) -> str | None:
    """An ID is kept exactly as it is given. An empty one means none."""
    _check_text(exact_id or "", "ID")
    return exact_id or None


def clean_metadata(metadata: Any) -> Any:
    try:
        text = json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise FaceVerifyError(f"the metadata is not JSON ({error}); give a JSON object") from error
    if len(text) > limits.METADATA_BYTES:
        raise FaceVerifyError(f"the metadata is larger than the limit of {limits.METADATA_BYTES >> 10} KiB; shorten it")
    return json.loads(text)


def _check_text(text: str, what: str) -> None:
    if len(text) > limits.NAME_CHARACTERS:
        raise FaceVerifyError(f"the {what} is longer than the limit of {limits.NAME_CHARACTERS} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise FaceVerifyError(f"the {what} {text!a} holds a control character or broken text; type it again")


def storable(text: str, what: str) -> str:
    """The text, if both databases accept it. PostgreSQL refuses NUL, and neither takes a lone surrogate."""
    if re.search(r"[\0\ud800-\udfff]", text):
        raise FaceVerifyError(f"the {what} holds a NUL character or broken text; type it again")
    return text


def name_key(name: str) -> str:
    """A key that is equal for names that differ only by case, spacing, invisible marks or Unicode form."""
    visible = "".join(character for character in name if unicodedata.category(character) not in ("Cf", "Cs"))
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible).casefold()).split())


def unaccented(key: str) -> str:
    return "".join(character for character in unicodedata.normalize("NFD", key) if not unicodedata.combining(character))


def name_digest(name: str) -> bytes:
    """A short hash of a name, for places where the name itself must not outlive `forget`."""
    return hashlib.sha256(name_key(name).encode()).digest()[:8]
