"""Where `model get` puts other people's models, so that their names find them."""

import os
from pathlib import Path

MINIFASNET, COMMERCIAL = NAMES = "minifasnet", "commercial"


def installed_folder(name: str) -> Path:
    """The folder for the model of this name, whether or not it is there yet."""
    import platformdirs

    models = os.environ.get("FACEVERIFY_MODELS") or platformdirs.user_data_path("faceverify") / "models"
    return Path(models).expanduser().absolute() / name


def installed_face_models() -> list[Path]:
    return [folder for folder in [installed_folder(COMMERCIAL)] if folder.is_dir()]
