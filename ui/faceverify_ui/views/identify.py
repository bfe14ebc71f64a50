"""Name the people in a photo, a video or before the camera. A click on a face names it, or corrects its name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

from faceverify import Face, Reason
from faceverify.gallery.results import GalleryFace, Identity
from faceverify.system.text import counted
from faceverify_ui import actions, answers, cameras, controls, enrolments, wording
from faceverify_ui.actions import Message
from faceverify_ui.answers import Answer, Meter
from faceverify_ui.components import Component, photo
from faceverify_ui.markup import Tone
from faceverify_ui.site import Site
from faceverify_ui.trays import liveness_setting, one_photo
from faceverify_ui.uploads import Upload, pick_face
from faceverify_ui.who import Who

_MOST_NAMES = 6  # in the answer; the photo has them all
_NAME_FIELD = Component("name_field", "faces_on_photo", "name_box")


def show(site: Site) -> None:
    top = answers.place()
    upload = one_photo(site, "Photo or video", camera=cameras.Names)
    with st.container():
        if not upload:
            nobody = "Nobody is enrolled yet, but you can click a face to name it. "
            st.caption(nobody * (not site.gallery.people(limit=1)) + "Everyone who is enrolled gets their name.")
        elif not (upload.found and upload.picture and upload.boxes):
            pick_face(upload)
        else:
            identities = site.gallery.identify(upload.found).faces
            faces = list(map(_as_judged, upload.found.faces, identities))
            with top:
                answers.show(summary(identities, faces))
            picture, side = st.columns([5, 2], gap="medium")
            with picture:
                marks = [
                    upload.mark(row, *_label(*pair)) for row, pair in enumerate(zip(identities, faces, strict=True))
                ]
                photo.show(upload.key, upload.picture, marks, upload.chosen, upload.choose, "large")
            with side:
                if (row := upload.chosen) is None:
                    st.caption("Click a face to name it, or to correct its name.")
                else:
                    _one_face(site, upload, row, identities[row], faces[row])
    with st.expander("Advanced"):
        liveness_setting(site)


def _as_judged(face: Face, identity: Identity) -> Face:
    """The face, with no liveness result if the gallery found that it copies a stored photo."""
    return replace(face, live=None) if identity.code is Reason.REPLAYED else face


def _label(identity: Identity, face: Face) -> tuple[str, Tone]:
    if identity.person:
        return str(Who.of(identity)), "good"
    if identity.code is Reason.LOOK_ALIKE:
        return f"{' or '.join(str(Who.of(one)) for one in identity.candidates)}?", "unsure"
    return (wording.briefly(code), "unsure") if (code := identity.code or face.hindrance) else ("Unknown", "plain")


def summary(identities: Sequence[Identity], faces: Sequence[Face]) -> Answer:
    names = list(dict.fromkeys(str(Who.of(one)) for one in identities if one.person))
    heading = ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
    unnamed = Counter(one.code or face.hindrance for one, face in zip(identities, faces, strict=True) if not one.person)
    parts = []
    for code, count in unnamed.items():
        if code is None:
            parts.append(f"{counted(count, 'face')} matched nobody who is enrolled.")
        elif len(faces) == 1:
            parts.append(wording.advice(code))
        else:
            parts.append(f"{counted(count, 'face')} not named: {wording.briefly(code).lower()}.")
    nobody = "Nobody recognised" if None in unnamed else "Cannot tell"
    return Answer(heading or nobody, " ".join(parts), "good" if names else "unsure", note=wording.liveness_of(faces))


def about_face(identity: Identity, face: Face, is_stored: bool) -> Answer:
    """The answer for one face. It has no meter if the user, a look-alike or a companion decided it."""
    code = None if identity.person else identity.code or face.hindrance
    text = "This face is one of their photos." if is_stored else wording.advice(code) if code else ""
    meter = None
    if identity.similarity is not None and identity.threshold is not None and not (identity.code or is_stored):
        is_alike = identity.similarity >= identity.threshold
        meter = Meter(identity.similarity, identity.threshold) if is_alike == bool(identity.person) else None
    return Answer(_label(identity, face)[0], text, meter=meter)


def _one_face(site: Site, upload: Upload, row: int, identity: Identity, face: Face) -> None:
    stored = _stored_face(site, upload, identity)
    answers.show(about_face(identity, face, stored is not None)._replace(faces=[upload.crop(row)]))
    if identity.code not in (None, Reason.LOOK_ALIKE):
        return

    def name_it(typed: str) -> None:
        meant = controls.person_meant(site, typed)
        actions.perform(site, partial(_name, site, upload, row, stored, meant), forceable=True)

    who, label = Who.of(identity), "Someone else? Type their name" if identity.person else "Who is this?"
    names = list(map(str, controls.some_people(site)))
    _NAME_FIELD.show(f"{upload.key} {row}", {"label": label, "names": names}, name=name_it)
    if stored:
        actions.button(site, "Not them", partial(_reject, site), stored, who)
    elif identity.person:
        actions.button(site, "Add to their photos", partial(_name, site), upload, row, None, who)


def _stored_face(site: Site, upload: Upload, identity: Identity) -> GalleryFace | None:
    """The gallery's copy of this face, if it was enrolled or named before."""
    theirs = site.gallery.faces_of(identity.person, id=identity.id or "") if identity.person else []
    return next((one for one in theirs if one.box == identity.box and Path(one.photo or "").name == upload.name), None)


def _name(
    site: Site, upload: Upload, row: int, stored: GalleryFace | None, who: Who, force: bool = False
) -> Message | str:
    if stored:
        site.gallery.name_faces([stored.face], who.name, id=controls.exact_id(site, who), force=force, shown=stored)
        return f"This face is now {who}'s."
    assert upload.found
    (result,) = results = enrolments.enrol(site, who, [upload.found.only(row)], force)
    if result.enrolled:
        return enrolments.report(site, results)
    insist = actions.callback(site, partial(_name, site, upload, row, None, who, force=True))
    text = f"Not enrolled as {who}. {wording.why_refused(result)}"
    return Message(text, "unsure", insist=insist if result.code in wording.FORCEABLE else None)


def _reject(site: Site, stored: GalleryFace, who: Who) -> str:
    site.gallery.reject(stored.face, who.name, id=who.id, shown=stored)
    return f"This face will not be taken for {who} again."
