"""Offline face verification and photo search, with stated error rates."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from faceverify.errors import FaceVerifyError, GalleryError, ModelError, PhotoError, UnknownPersonError
from faceverify.reasons import Reason

if TYPE_CHECKING:
    from faceverify.faces.blurring import Blurred, blur
    from faceverify.faces.capture import Burst, Capture
    from faceverify.faces.detections import Detections
    from faceverify.faces.pipeline import Pipeline
    from faceverify.faces.results import AlignedFaces, EmbeddedFaces, Face
    from faceverify.faces.shortcuts import detect, embed
    from faceverify.gallery.gallery import Gallery
    from faceverify.gallery.people.audit_trail import AuditTrail
    from faceverify.verification.liveness import Liveness, liveness, liveness_each
    from faceverify.verification.verdicts import Verdict
    from faceverify.verification.verify import verify, verify_pairs

# ONNX Runtime reads this once, as it is imported. Otherwise it stores a device ID and reports to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "AlignedFaces",
    "AuditTrail",
    "Blurred",
    "Burst",
    "Capture",
    "Detections",
    "EmbeddedFaces",
    "Face",
    "FaceVerifyError",
    "Gallery",
    "GalleryError",
    "Liveness",
    "ModelError",
    "PhotoError",
    "Pipeline",
    "Reason",
    "UnknownPersonError",
    "Verdict",
    "blur",
    "detect",
    "embed",
    "liveness",
    "liveness_each",
    "verify",
    "verify_pairs",
]

_HOMES = {
    "faces.blurring": ("Blurred", "blur"),
    "faces.capture": ("Burst", "Capture"),
    "faces.detections": ("Detections",),
    "faces.pipeline": ("Pipeline",),
    "faces.results": ("AlignedFaces", "EmbeddedFaces", "Face"),
    "faces.shortcuts": ("detect", "embed"),
    "gallery.gallery": ("Gallery",),
    "gallery.people.audit_trail": ("AuditTrail",),
    "verification.liveness": ("Liveness", "liveness", "liveness_each"),
    "verification.verdicts": ("Verdict",),
    "verification.verify": ("verify", "verify_pairs"),
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `faceverify --help` does not wait for ONNX Runtime.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"faceverify.{home}"), name)
    raise AttributeError(f"module 'faceverify' has no attribute {name!r}")
