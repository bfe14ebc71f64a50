"""What a user can get wrong. Each message is one line: what, which file, what to do."""


class FaceVerifyError(Exception):
    """A refused request or an unusable input, as opposed to a bug."""


class PhotoError(FaceVerifyError):
    """A photo that cannot be read. `reason` is the message without the photo's name."""

    def __init__(self, photo: str, reason: str) -> None:
        super().__init__(photo, reason)
        self.photo = photo
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.photo}: {self.reason}"


class ModelError(FaceVerifyError):
    """A model folder or detector file that cannot be used."""


class GalleryError(FaceVerifyError):
    """A gallery file that cannot be opened or changed."""


class UnknownPersonError(FaceVerifyError):
    """A name that the gallery does not hold."""
