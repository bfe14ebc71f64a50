"""What a user can get wrong. Each message is one line: what, which file, what to do."""

from faceverify.reasons import Reason, sentence


class FaceVerifyError(Exception):
    """A refused request or an unusable input, as opposed to a bug. `code` is a `Reason` for programs to test.

    >>> try:
    ...     verify("ada1.jpg", "ada2.jpg", far=5)
    ... except FaceVerifyError as error:
    ...     print(error.code)
    invalid
    """

    code = Reason.INVALID

    def __init__(self, message: str, code: Reason | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class PhotoError(FaceVerifyError):
    """A photo that cannot be read or has no usable face. `reason` is the message without the name in `photo`.

    >>> try:
    ...     embed("party.jpg")
    ... except PhotoError as error:
    ...     print(error.photo, error.code)
    party.jpg several_faces
    """

    def __init__(self, photo: str, reason: str | None = None, code: Reason = Reason.UNREADABLE) -> None:
        self.photo, self.reason = photo, reason or str(sentence(code))
        super().__init__(f"{photo}: {self.reason}", code)

    def __reduce__(self) -> tuple[type, tuple[str, str, Reason]]:
        return PhotoError, (self.photo, self.reason, self.code)


class ModelError(FaceVerifyError):
    """A model folder or detector file that cannot be used.

    >>> try:
    ...     Pipeline(model="Photos")
    ... except ModelError as error:
    ...     print(error.code)
    bad_model
    """

    code = Reason.BAD_MODEL


class GalleryError(FaceVerifyError):
    """A gallery file that cannot be opened or changed.

    >>> try:
    ...     Gallery("nowhere.db").info()
    ... except GalleryError as error:
    ...     print(error.code)
    no_gallery
    """

    code = Reason.BAD_GALLERY


class UnknownPersonError(FaceVerifyError):
    """A name or an ID that the gallery does not hold.

    >>> try:
    ...     gallery.faces_of("Eve")
    ... except UnknownPersonError as error:
    ...     print(error.code)
    unknown_person
    """

    code = Reason.UNKNOWN_PERSON
