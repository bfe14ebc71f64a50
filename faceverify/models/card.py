"""The JSON card that sits beside a network's ONNX file and says what it is."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from faceverify.errors import ModelError
from faceverify.models import installed
from faceverify.system.files import PUBLIC, StrPath, check_output, checked_path, replacing

CARD, COHORT, DETECTOR = "card.json", "cohort.npy", "yunet.onnx"
FORMAT = 5  # All that formats 2 to 5 added has a default, so earlier ones are read as they are.
SHIPPED = Path(__file__).parent

# The shipped detector is the QDQ form of an earlier file, and gives the same outputs bit for bit. It keeps that
# file's fingerprint, so that no gallery reads its photos again. The key is its own hash.
EARLIER_FINGERPRINTS = {
    "5d0d972b7f53464cfc501b84aaa6640f": "51dc69a23e514fc4d065d53762fa395a",  # detector
}


class Card:
    """A model folder's card. Its other files are read, and checked against it, when they are first needed.

    If the folder holds a detector too, the field `detector` is its path, so that a folder written from it gets a copy.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self._reading():
            self.fields: dict[str, Any] = json.loads((folder / CARD).read_bytes())
            if self.fields["format"] > FORMAT:
                raise ModelError(f"{folder}: made by a newer faceverify; upgrade to use it")
            if "networks" in self.fields:
                raise ModelError(f"{folder}: a liveness model; give it with --liveness-model")
            self.fingerprint = str(self.fields["fingerprint"])
            self.onnx_path = folder.absolute() / Path(self.fields["file"]).name
            self._check("seal", _seal(self.fields))
        if "detector" in self.fields:
            self.fields["detector"] = str(folder.absolute() / DETECTOR)

    @property
    def network(self) -> bytes:
        return self._contents[0]

    @property
    def cohort(self) -> bytes:
        return self._contents[1]

    @property
    def damaged(self) -> ModelError:
        return ModelError(f"{self.folder / CARD}: damaged; use another copy of the model")

    @cached_property
    def _contents(self) -> tuple[bytes, bytes]:
        with self._reading():
            network = self.onnx_path.read_bytes()
            cohort = self.onnx_path.with_name(COHORT).read_bytes() if self.fields.get("cohort") else b""
        self._check("fingerprint", _fingerprint(self.fields, network, cohort))
        return network, cohort

    def _check(self, name: str, digest: str) -> None:
        if self.fields[name] != digest:
            raise ModelError(f"{self.folder}: the network or its card is damaged or was edited; use another copy")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
            raise ModelError(f"{self.folder}: not a model folder ({cause}); check the path") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.damaged from error


def model_folder(name: StrPath) -> Path:
    """A path, or else the name of a shipped model such as `vgg16-face`, or of one that `model get` installed."""
    path = Path(checked_path(name))
    if path.exists() or len(path.parts) != 1:
        return path
    if path.name in installed.NAMES:
        if not (folder := installed.installed_folder(path.name)).exists():
            raise ModelError(f"{path}: not installed; run `faceverify model get {path}`")
        return folder
    return SHIPPED / path if (SHIPPED / path / CARD).exists() else path


def check_model_output(folder: Path, *files: str) -> None:
    """Refuse a folder in which a new model would replace anything but an earlier one."""
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"{folder}: exists and is not a model folder; choose another name")
    for name in (CARD, COHORT, *files):
        check_output(folder / name, "part of a model folder", lambda _: _has_card(folder))


def holds_another_model(folder: Path, network: bytes, preprocessing: dict[str, Any], cohort: bytes) -> bool:
    """Whether the folder has a card with another fingerprint than these would give."""
    fingerprint = _fingerprint({"preprocessing": preprocessing}, network, cohort)
    return _has_card(folder) and fingerprint.encode() not in (folder / CARD).read_bytes()


def write_model_folder(folder: Path, file: str, network: bytes, fields: dict[str, Any], cohort: bytes = b"") -> None:
    check_model_output(folder, file)
    folder.mkdir(parents=True, exist_ok=True)
    fields = fields | {"format": FORMAT, "file": file, "cohort": bool(cohort)}
    files = {file: network, COHORT: cohort}
    if "detector" in fields:
        files[DETECTOR], fields["detector"] = Path(fields["detector"]).read_bytes(), DETECTOR
    fields |= {"fingerprint": _fingerprint(fields, network, cohort), "seal": _seal(fields)}
    card = json.dumps(fields, indent=1) + "\n"
    # The card goes first, so that a folder that a kill left unfinished is known as ours.
    for name, content in ({CARD: card.encode()} | files).items():
        if content:
            with replacing(folder / name, PUBLIC) as new:
                new.write(content)


def _fingerprint(fields: dict[str, Any], network: bytes, cohort: bytes) -> str:
    """A hash of all that decides an embedding and no more, so that a new calibration keeps galleries valid."""
    digest = _digest((network, cohort), fields.get("preprocessing"))
    return EARLIER_FINGERPRINTS.get(digest, digest)


def _seal(fields: dict[str, Any]) -> str:
    """A hash of the calibration, in which one wrong digit would change verdicts silently."""
    return _digest((), fields.get("calibration"))


def _digest(contents: Iterable[bytes], settings: object) -> str:
    digest = hashlib.sha256()
    for content in (*contents, json.dumps(settings, sort_keys=True).encode()):
        digest.update(content)
    return digest.hexdigest()[:32]


def _has_card(folder: Path) -> bool:
    return (folder / CARD).is_file() and b'"fingerprint"' in (folder / CARD).read_bytes()
