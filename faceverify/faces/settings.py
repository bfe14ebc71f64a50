"""What a pipeline was made from: enough to make it again in another process, or from another working folder."""

import os
from dataclasses import dataclass

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.models.card import model_folder
from faceverify.models.session import check_provider
from faceverify.system.files import StrPath


@dataclass(frozen=True)
class Settings:
    """`Pipeline` describes each. A model's name or path becomes the absolute path that it stands for."""

    model: StrPath | None = None
    detector: StrPath | None = None
    smallest_face: int | None = None
    workers: int | None = None
    liveness_model: StrPath | None = None
    provider: str | None = None

    def __post_init__(self) -> None:
        if (smallest := self.smallest_face) is not None and smallest < limits.SMALLEST_FACE:
            raise FaceVerifyError(f"expected a smallest face of {limits.SMALLEST_FACE} or more, got {smallest}")
        if self.provider is not None:
            check_provider(self.provider)
        liveness_model = self.liveness_model or os.environ.get("FACEVERIFY_LIVENESS_MODEL")
        for field, name in {"model": self.model, "detector": self.detector, "liveness_model": liveness_model}.items():
            object.__setattr__(self, field, model_folder(name).absolute() if name else None)
