"""What a live camera does: guide a person and shoot, name whoever is in view, or wait for the shutter."""

import time
from collections.abc import Sequence

from faceverify import AlignedFaces, Face, Gallery, Reason
from faceverify.faces.capture import probe
from faceverify.media.sources import NamedBytes
from faceverify.verification.visits import InView
from faceverify_ui import wording
from faceverify_ui.components.camera import Camera, View
from faceverify_ui.components.photo import Mark
from faceverify_ui.who import Who

_FRONT, _TURNED_TOO_FAR = 13, 45  # degrees of yaw; people who look straight at a camera measure up to about 10
_LEAST_HEIGHT = 0.2  # of the picture's shorter side, for the face
_DIMMEST, _BRIGHTEST = 55, 220  # the mean level over the eyes, nose and mouth
_STEADY_FRAMES = 4  # so many good frames in a row come before a shot
_PROMPTS = {"Front": "Look at the camera", "Left": "Turn a little to your left", "Right": "Turn a little to your right"}
# The library's sentences for these speak of photos.
_ADVICE = {Reason.NO_FACE: "No face is in view.", Reason.SEVERAL_FACES: "Several people are in view; one at a time."}


def pose_of(face: Face) -> str:
    """Front, Left or Right. Yaw is positive toward the picture's right, which is the person's left."""
    return "Front" if abs(face.yaw) <= _FRONT else "Left" if face.yaw > 0 else "Right"


def fault_of(subject: AlignedFaces, allowed: Sequence[Reason] = ()) -> str:
    """What the person at the camera should change, or an empty string."""
    if (code := subject.subject_code) and code not in allowed:
        return _ADVICE.get(code) or wording.advice(code)
    face, levels = subject.faces[0], subject.crops_rgb[0][38:102, 28:84].max(axis=2)
    if face.hindrance:
        return wording.advice(face.hindrance)
    if face.box[3] - face.box[1] < _LEAST_HEIGHT * min(subject.width, subject.height):
        return "The face is far away; move closer."
    if not _DIMMEST <= levels.mean() <= _BRIGHTEST:
        return "The light is too dim or too harsh; face a window or a lamp."
    return wording.advice(Reason.TURNED) if abs(face.yaw) > _TURNED_TOO_FAR else ""


class Manual(Camera):
    """Shoots only when the shutter is pressed, for things such as an ID card."""

    def see(self, frame: NamedBytes) -> View:
        faces = self.gallery.pipeline.find_faces(frame, hashed=False).faces
        return View("Press Take photo", marks=[Mark(face.box) for face in faces])


class Portraits(Camera):
    """Takes one shot of each pose, in any order, once the person has held it well for a few frames."""

    poses: Sequence[str] = tuple(_PROMPTS)
    allowed: Sequence[Reason] = ()

    def __init__(self, gallery: Gallery, liveness: bool) -> None:
        super().__init__(gallery, liveness)
        self._needed = list(self.poses)
        self._pose: str | None = None
        self._steady: list[NamedBytes] = []

    def see(self, frame: NamedBytes) -> View:
        subject = self.gallery.pipeline.find_faces(probe(frame, self.liveness), None, hashed=False)
        fault = fault_of(subject, self.allowed)
        pose = None if fault else pose_of(subject.faces[0])
        is_wanted = pose in self._needed
        self._steady = [*self._steady, frame] if is_wanted and pose == self._pose else [frame]
        self._pose = pose
        if pose and len(self._steady) == _STEADY_FRAMES:
            self.shots.append(self._shot(self._steady))
            self._needed.remove(pose)
            self._steady, self.done = [], not self._needed
        return View(
            "Got it" if self.done else _PROMPTS[pose if pose and pose in self._needed else self._needed[0]],
            fault or ("Good, stay like that." if pose in self._needed else ""),
            "unsure" if fault else "plain",
            [Mark(face.box, tone="unsure" if fault else "plain") for face in subject.faces],
            [(pose, pose not in self._needed) for pose in self.poses] if len(self.poses) > 1 else (),
            wording.camera_liveness(self.liveness),
        )

    def shoot(self, frame: NamedBytes) -> None:
        self.shots.append([frame])
        self.done = len(self.poses) == 1

    def _shot(self, steady: list[NamedBytes]) -> list[NamedBytes]:
        return steady[-1:]


class Probe(Portraits):
    """Takes one burst, for one verdict. Trying frame after frame would give an impostor or a print many chances."""

    poses = ("Front",)
    allowed = (Reason.NOT_LIVE, Reason.LIVENESS_UNCERTAIN)  # The verdict says so.

    def _shot(self, steady: list[NamedBytes]) -> list[NamedBytes]:
        return steady


class Names(Camera):
    """Names people as `watch` does, so a stranger gains nothing by waiting."""

    def __init__(self, gallery: Gallery, liveness: bool) -> None:
        super().__init__(gallery, liveness)
        self._watcher = gallery.watcher(liveness=liveness)

    def see(self, frame: NamedBytes) -> View:
        self._watcher.update(time.monotonic(), frame)
        in_view = self._watcher.in_view()
        marks, note = list(map(_mark, in_view)), wording.camera_liveness(self.liveness)
        names = dict.fromkeys(mark.label for mark in marks if mark.tone == "good")
        codes = dict.fromkeys(one.answer.code for one in in_view if one.answer and one.answer.code)
        advice = " ".join(map(wording.advice, codes))
        if names:
            return View(", ".join(names), advice, "good", marks, note=note)
        if any(one.answer for one in in_view):
            return View("Not recognised", advice, "unsure", marks, note=note)
        return View("Looking" if in_view else "Nobody is in view", marks=marks, note=note)


def _mark(one: InView) -> Mark:
    if one.answer is None:
        return Mark(one.box)
    if one.answer.person:
        return Mark(one.box, str(Who.of(one.answer)), "good")
    return Mark(one.box, wording.briefly(one.answer.code), "unsure") if one.answer.code else Mark(one.box, "Unknown")
