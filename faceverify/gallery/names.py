"""People's names: what is accepted, and when two spellings are one person."""

import unicodedata

from faceverify import limits
from faceverify.errors import FaceVerifyError


def clean_name(name: str) -> str:
    if (
        len(name) > 4 * limits.NAME_CHARACTERS
        or len(name := unicodedata.normalize("NFC", name).strip()) > limits.NAME_CHARACTERS
    ):
        raise FaceVerifyError(f"the name is longer than the limit of {limits.NAME_CHARACTERS} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise FaceVerifyError(f"the name {name!a} holds a control character or broken text; type it again")
    if not name_key(name):
        raise FaceVerifyError("the name is empty; give one")
    return name


def name_key(name: str) -> str:
    """The same for names that differ only by case, spacing, invisible marks or Unicode form."""
    visible = "".join(character for character in name if unicodedata.category(character) not in ("Cf", "Cs"))
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible).casefold()).split())
