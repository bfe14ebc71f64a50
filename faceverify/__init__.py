"""Offline face verification and photo search, with stated error rates."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from faceverify.errors import FaceVerifyError, GalleryError, ModelError, PhotoError, UnknownPersonError

if TYPE_CHECKING:
    from faceverify.faces.finder import Face
    from faceverify.faces.pipeline import detect, embed
    from faceverify.gallery.gallery import Gallery
    from faceverify.verification import Verdict, verify, verify_pairs

# ONNX Runtime reads this once, as it is imported. Otherwise it stores a device ID and reports to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Face",
    "FaceVerifyError",
    "Gallery",
    "GalleryError",
    "ModelError",
    "PhotoError",
    "UnknownPersonError",
    "Verdict",
    "detect",
    "embed",
    "verify",
    "verify_pairs",
]

_HOMES = {
    "faces.finder": ("Face",),
    "faces.pipeline": ("detect", "embed"),
    "gallery.gallery": ("Gallery",),
    "verification": ("Verdict", "verify", "verify_pairs"),
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `faceverify --help` does not wait for ONNX Runtime.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"faceverify.{home}"), name)
    raise AttributeError(f"module 'faceverify' has no attribute {name!r}")
