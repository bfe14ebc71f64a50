"""Why a face was not judged, a verdict is undecided or a request failed.

Programs store and compare the codes. The sentences are for people, and may change.
"""

from enum import StrEnum


class Reason(StrEnum):
    """The stable `code` that stands beside each `reason` or `problem` sentence. Each is also a plain string.

    >>> verify("ada1.jpg", "party.jpg").code == Reason.SEVERAL_FACES == "several_faces"
    True
    """

    # A photo or a face
    UNREADABLE = "unreadable"
    NO_FACE = "no_face"
    SEVERAL_FACES = "several_faces"
    NO_SUCH_FACE = "no_such_face"
    TOO_SMALL = "too_small"
    TOO_BLURRED = "too_blurred"
    TOO_DARK = "too_dark"
    DISTORTED = "distorted"
    COVERED = "covered"
    TURNED = "turned"
    # Liveness
    NOT_LIVE = "not_live"
    LIVENESS_UNCERTAIN = "liveness_uncertain"
    TOO_TIGHT = "too_tight"
    REPLAYED = "replayed"
    # A comparison
    TOO_CLOSE_TO_CALL = "too_close_to_call"
    LOOK_ALIKE = "look_alike"
    # Enrolling and naming
    ALREADY_ENROLLED = "already_enrolled"
    UNLIKE_PERSON = "unlike_person"
    DUPLICATE = "duplicate"
    # Folders and sidecars
    FOLDER_MISSING = "folder_missing"
    CONFLICT = "conflict"
    UNWRITABLE = "unwritable"
    # Requests
    INVALID = "invalid"
    UNKNOWN_PERSON = "unknown_person"
    AMBIGUOUS_NAME = "ambiguous_name"
    UNKNOWN_FACE = "unknown_face"
    BAD_MODEL = "bad_model"
    NO_LIVENESS_MODEL = "no_liveness_model"
    BAD_GALLERY = "bad_gallery"
    NO_GALLERY = "no_gallery"
    READ_ONLY = "read_only"
    BUSY = "busy"
    UNAVAILABLE = "unavailable"
    STALE = "stale"
    # The HTTP API
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    UNKNOWN_COLLECTION = "unknown_collection"
    TOO_LARGE = "too_large"
    OVERLOADED = "overloaded"
    INTERNAL = "internal"


_SENTENCES = {
    Reason.NO_FACE: "no face found; use a photo that shows the face clearly",
    Reason.SEVERAL_FACES: "several faces are equally prominent; pick one, or crop the photo",
    Reason.NO_SUCH_FACE: "the face that was picked is not among those found; detect them again",
    Reason.TOO_SMALL: "the face is too small to judge; move closer",
    Reason.TOO_BLURRED: "the face is too blurred to judge; hold still, or use a sharper photo",
    Reason.TOO_DARK: "the face is too dark or washed out to judge; use better light",
    Reason.DISTORTED: "the face is too distorted to judge; step back from the lens, and keep the picture's proportions",
    Reason.COVERED: "the face is partly covered; take off the mask or sunglasses",
    Reason.TURNED: "the face is turned away; face the camera",
    Reason.NOT_LIVE: "this looks like a print or a screen, not a person; face the camera yourself, in even light",
    Reason.LIVENESS_UNCERTAIN: "cannot tell if this is a person or a picture of one; try again in even light",
    Reason.TOO_TIGHT: "too little shows around the face to tell a person from a picture; move back, and do not crop",
    Reason.REPLAYED: "this is a copy of a stored photo, or one frame repeated; take a new picture with the camera",
    Reason.TOO_CLOSE_TO_CALL: "too close to call; try another clear photo from the front",
    Reason.LOOK_ALIKE: "two enrolled people fit this face; try another photo, or merge them if they are one person",
    Reason.ALREADY_ENROLLED: "already enrolled",
    Reason.UNLIKE_PERSON: "the face does not look like this person's other photos",
    Reason.DUPLICATE: 'this face is already enrolled as "{person}"',
    Reason.FOLDER_MISSING: "missing or empty, as if its drive were unplugged; its photos are kept unless you prune",
    Reason.CONFLICT: 'another program calls this face "{person}"; change the name there, or here',
}


def sentence(code: Reason | None, **details: object) -> str | None:
    """A result's code in words. An error brings its own, since it names the file or value at fault."""
    return code and _SENTENCES[code].format(**details)
