"""The JSON card that sits beside a network's ONNX file and says what it is."""

import hashlib
import json
from pathlib import Path
from typing import Any

from faceverify.errors import ModelError
from faceverify.files import replacing

CARD = "card.json"
FORMAT = 1


def fingerprint(network: bytes, card: dict[str, Any]) -> str:
    """Covers all that decides an embedding, and nothing else: a new calibration keeps galleries valid."""
    return _digest(network, card.get("preprocessing"))


def _seal(card: dict[str, Any]) -> str:
    """One wrong digit in a threshold would change verdicts silently."""
    return _digest(b"", card.get("calibration"))


def _digest(content: bytes, settings: object) -> str:
    digest = hashlib.sha256(content)
    digest.update(json.dumps(settings, sort_keys=True).encode())
    return digest.hexdigest()[:32]


def read_card(folder: Path) -> tuple[dict[str, Any], Path]:
    """A folder's card and the path of its network, which is checked against the card."""
    try:
        card = json.loads((folder / CARD).read_bytes())
        if card["format"] > FORMAT:
            raise ModelError(f"{folder}: made by a newer faceverify; upgrade to use it")
        onnx_path = folder / Path(card["file"]).name
        if (fingerprint(onnx_path.read_bytes(), card), _seal(card)) != (card["fingerprint"], card["seal"]):
            raise ModelError(f"{folder}: the network or its card is damaged or was edited; use another copy")
    except OSError as error:
        raise ModelError(
            f"{folder}: not a model folder ({error.filename}: {error.strerror}); check the path"
        ) from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged_card(folder) from error
    return card, onnx_path


def damaged_card(folder: Path) -> ModelError:
    return ModelError(f"{folder / CARD}: damaged; use another copy of the model")


def write_model_folder(folder: Path, file: str, network: bytes, card: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    card = card | {"format": FORMAT, "file": file, "fingerprint": fingerprint(network, card), "seal": _seal(card)}
    with replacing(folder / CARD, 0o644) as new_card, replacing(folder / file, 0o644) as new_network:
        new_network.write_bytes(network)
        new_card.write_text(json.dumps(card, indent=1) + "\n")
