"""Where a gallery is: in a file, or in a schema of a PostgreSQL database."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from faceverify.errors import FaceVerifyError
from faceverify.system.files import StrPath, checked_path

SCHEMA_CHARACTERS = 63  # PostgreSQL cuts a longer name short, so two would be one.
_HOST = r"(?:\[[0-9a-fA-F:.%]+\]|[^\[\]:/?@,=]*)(?::\d{1,5})?"
_URL = re.compile(
    rf"(?P<start>postgres(?:ql)?://)(?:(?P<user>[^:/?@=]*)(?::[^/?@]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?@=]*)?)(?:\?(?P<query>[^@]*))?"
)
_MEANT_AS_ADDRESS = re.compile(  # even in quotes, or with its start mistyped
    r"""^[\s"']*(?:[\w+.:-]{2,}://|postgres(?:ql)?(?::|//)|[\w.-]{2,}:[^/\\]*@)|(?:^|[\s"'])(?:password|dbname)\s*=""",
    re.IGNORECASE,
)
_SHOWN = ("host=", "port=", "user=", "dbname=", "service=")


@dataclass(frozen=True, repr=False)
class Address:
    """A schema in a PostgreSQL database. Its text leaves out the password and any option that could be secret."""

    url: str  # for libpq
    schema: str
    _shown: str

    @property
    def identifier(self) -> str:
        """The schema's name, for SQL."""
        return '"{}"'.format(self.schema.replace('"', '""'))

    def __repr__(self) -> str:
        return f"{self._shown}{'&' if '?' in self._shown else '?'}schema={self.schema}"


Location = Path | Address


def location_of(given: StrPath | Address) -> Location:
    """A path or an address. An error never quotes the text, since any part of it could be the password."""
    if isinstance(given, Address):
        return given
    if not _MEANT_AS_ADDRESS.search(text := os.fspath(given)):
        return Path(checked_path(text)).expanduser().absolute()
    if not (parts := _URL.fullmatch(text.strip())):
        raise malformed_address()
    options = [option for option in (parts["query"] or "").split("&") if option]
    schemas = [unquote(option.removeprefix("schema=")) for option in options if option.startswith("schema=")]
    if len(schemas) > 1 or not all(re.fullmatch(f"[a-z0-9_-]{{1,{SCHEMA_CHARACTERS}}}", one) for one in schemas):
        allowed = f"up to {SCHEMA_CHARACTERS} lower-case letters, digits, hyphens and underscores"
        raise FaceVerifyError(f"the address takes one schema, of {allowed}")
    url = _with(parts.string[: parts.end("place")], [one for one in options if not one.startswith("schema=")])
    shown = f"{parts['start']}{parts['user'] + '@' if parts['user'] else ''}{parts['place']}"
    harmless = [option for option in options if option.startswith(_SHOWN)]
    return Address(url, schemas[0] if schemas else "faceverify", _with(shown, harmless))


def malformed_address() -> FaceVerifyError:
    form = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with libpq's options"
    return FaceVerifyError(f"expected a path or {form}; in a password, write @ / ? % as %40 %2F %3F %25")


def _with(url: str, options: list[str]) -> str:
    return f"{url}?{'&'.join(options)}" if options else url
