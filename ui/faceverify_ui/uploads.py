"""A photo that a visitor brought. It is analysed once, and the very face that was shown is the one passed on."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from faceverify import Burst, EmbeddedFaces, PhotoError, Pipeline, Reason
from faceverify.faces.capture import probe
from faceverify.faces.results import Box
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.media.pixels import Photo
from faceverify.media.sources import NamedBytes, photo_label
from faceverify_ui import markup, wording
from faceverify_ui.components import photo
from faceverify_ui.components.photo import Mark

_PORTRAIT_SIDE, _GROUP_SIDE = 900, 1800  # as shown; a group may be zoomed into
_SHEET_CELL = 150, 180  # the room for a video's face and its label
_SHEET_SIDE = 4096


@dataclass(eq=False)
class Upload:
    """A photo's faces from the left, or a video's in order of appearance; or else the `problem` with the file.

    `frames` are one file, or a camera's burst. `boxes` are where the faces are in `picture`.
    """

    frames: Sequence[NamedBytes | str]
    liveness: bool
    found: EmbeddedFaces | None = None
    picture: markup.Picture | None = None
    boxes: Sequence[Box] = ()
    is_video: bool = False
    problem: str = ""
    chosen: int | None = None
    from_camera: bool = False
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, pipeline: Pipeline, *frames: NamedBytes | str, liveness: bool = False) -> Self:
        upload, stills = cls(frames, liveness), list[Photo]()
        try:
            (found,) = pipeline.embed([pipeline.find_faces(probe(Burst(*frames), liveness), on_decoded=stills.append)])
        except PhotoError as error:
            upload.problem = f"{upload.name}: {error.reason}."
            return upload
        if len(frames) > 1:
            stills.append(read_photo(frames[len(frames) // 2]))
        places = [(0 if stills else face.start, face.box) for face in found.faces]
        upload.found = found = found.only(*sorted(range(len(places)), key=places.__getitem__))
        subject = [(face.time, face.box) for face in pipeline.find_faces(found, None).faces]
        upload.chosen = next((row for row, face in enumerate(found.faces) if (face.time, face.box) in subject), None)
        upload.is_video = not stills
        upload.problem = "" if found.faces else wording.advice(Reason.NO_FACE)
        if stills:
            upload.picture = _preview(stills[0], _GROUP_SIDE if len(places) > 1 else _PORTRAIT_SIDE)
            upload.boxes = [face.box for face in found.faces]
        elif found.faces:
            upload.picture, upload.boxes = _contact_sheet(found.crops_rgb)
        return upload

    @property
    def name(self) -> str:
        return Path(photo_label(self.frames[0])).name

    @property
    def face(self) -> EmbeddedFaces | None:
        """The chosen face alone."""
        return None if self.found is None or self.chosen is None else self.found.only(self.chosen)

    @property
    def usable_face(self) -> EmbeddedFaces | None:
        return face if (face := self.face) and face.subject_code is None else None

    def choose(self, row: int) -> None:
        self.chosen = row

    def crop(self, row: int) -> bytes:
        assert self.found
        return as_jpeg(self.found.crops_rgb[row])

    def mark(self, row: int, label: str = "", tone: markup.Tone = "plain") -> Mark:
        """The box and label for one face. In a video, the label also says when the face is seen."""
        if self.is_video and self.found:
            face = self.found.faces[row]
            when = f"{wording.clock(face.start or 0)} to {wording.clock(face.end or 0)}"
            label = f"{label} · {when}" if label else when
        return Mark(self.boxes[row], label, tone)


def pick_face(
    upload: Upload, label: str = "This one", size: photo.Size = "medium", others: dict[int, Mark] | None = None
) -> None:
    """Show the photo, and let a click choose among its faces. `others` replaces the marks of some faces."""
    if upload.picture:
        is_choice = len(upload.boxes) > 1
        marks = [
            (others or {}).get(row) or upload.mark(row, label * (is_choice and row == upload.chosen))
            for row in range(len(upload.boxes))
        ]
        chosen, on_pick = (upload.chosen, upload.choose) if is_choice else (None, None)
        photo.show(upload.key, upload.picture, marks, chosen, on_pick, size)
    if upload.problem:
        markup.notice(upload.problem, "unsure" if upload.found else "bad")
    elif not (picked := upload.face):
        markup.notice("There are several faces here. Click the one that is meant.", "unsure")
    elif picked.subject_code:
        markup.notice(wording.advice(picked.subject_code), "unsure")


def _preview(still: Photo, side: int) -> markup.Picture:
    return _picture(still.overview(side).rgb, side, still.width, still.height)


def _picture(rgb: np.ndarray, side: int, width: int, height: int) -> markup.Picture:
    ratio = min(1, side / max(width, height))
    size = [max(1, round(length * ratio)) for length in (width, height)]
    return markup.Picture(markup.inline(as_jpeg(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))), width, height)


def _contact_sheet(crops_rgb: Sequence[np.ndarray]) -> tuple[markup.Picture, list[Box]]:
    """A video's faces in rows, as one picture, so that they are labelled and picked like a photo's."""
    (cell_width, cell_height), side = _SHEET_CELL, len(crops_rgb[0])
    columns = min(len(crops_rgb), math.ceil(math.sqrt(2 * len(crops_rgb))))
    width, height = columns * cell_width, math.ceil(len(crops_rgb) / columns) * cell_height
    sheet, margin, boxes = np.full((height, width, 3), 48, np.uint8), (cell_width - side) // 2, list[Box]()
    for position, crop in enumerate(crops_rgb):
        left, top = position % columns * cell_width + margin, position // columns * cell_height + margin
        sheet[top : top + side, left : left + side] = crop
        boxes.append((left, top, left + side, top + side))
    return _picture(sheet, _SHEET_SIDE, width, height), boxes
