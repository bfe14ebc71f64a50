"""Users' text on its way to a terminal or a spreadsheet."""

import itertools
import re
from collections.abc import Iterator

# Control characters, the marks that reverse text direction, and the stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PASSWORD_IN_ADDRESS = re.compile(r"(postgres[\w+]*:/+[^:/\s]*:)\S*@", re.IGNORECASE)
_PASSWORD_OPTION = re.compile(r"(password=)[^&\s]*")


def without_passwords(text: str) -> str:
    """The text with any database password hidden, for a message that may quote an address."""
    return _PASSWORD_OPTION.sub(r"\1***", _PASSWORD_IN_ADDRESS.sub(r"\1***@", text))


def printable(text: str) -> str:
    return _UNSAFE.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def spreadsheet_cell(text: str) -> str:
    """The text for a CSV cell. A leading apostrophe keeps a spreadsheet from running it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def numbered(name: str) -> Iterator[str]:
    """Names to try in turn until one is free: "Ada", "Ada (2)", "Ada (3)" and so on."""
    return itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))


def one_in(rate: float) -> str:
    return f"1 in {round(1 / rate):,}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
