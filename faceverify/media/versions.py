"""The names that programs give to an edited copy of a photo."""

import re
import unicodedata

# Google Photos adds the word in the account's language. Lightroom adds "-Edit".
_EDITED = (
    *("edited", "edit", "effects", "bearbeitet", "bewerkt", "modifié", "modificato", "editado", "ha editado", "editat"),
    *("edytowane", "redigerad", "redigeret", "redigert", "muokattu", "upraveno", "szerkesztett", "düzenlendi"),
    *("diedit", "đã chỉnh sửa", "измененный", "отредактировано", "編集済み", "已编辑", "已編輯", "편집됨"),
)
_SUFFIXED = re.compile(r"(.+)-([^-()]+)(\(\d+\))?")
_IPHONE_EDIT = re.compile(r"(IMG_)E(\d{4}.*)")
_CLIPPED_STEM = 46  # Takeout cuts a longer name short, even within the word


def unedited_stem(stem: str) -> str | None:
    """The original's name, if this is an edited copy's. Both are without their extension, and composed as in NFC."""
    if match := _SUFFIXED.fullmatch(stem):
        word, is_clipped = match[2].lower(), len(stem) >= _CLIPPED_STEM
        if word in _EDITED or (is_clipped and any(whole.startswith(word) for whole in _EDITED)):
            return match[1] + (match[3] or "")
    return "".join(match.groups()) if (match := _IPHONE_EDIT.fullmatch(stem)) else None


def composed(name: str) -> str:
    """The name in Unicode's NFC form. A Mac may spell an accent in a file's name as two characters."""
    return unicodedata.normalize("NFC", name)
