"""Name the people in a photo or a video."""

from collections import Counter

import streamlit as st

from faceverify import Face, Reason
from faceverify.gallery.results import Identity
from faceverify.media.photos import as_jpeg
from faceverify.system.text import counted
from faceverify_ui import controls, markup, wording
from faceverify_ui.controls import Who
from faceverify_ui.site import Site
from faceverify_ui.uploads import one_photo

_CARDS_A_PAGE = 60


def show(site: Site) -> None:
    if not site.gallery.people(limit=1):
        st.info(controls.NOBODY)
        return
    answer = st.container()
    if not (upload := one_photo(site, "Photo or video")):
        answer.caption("Add a photo or a short video, and everyone in it who is enrolled gets their name.")
        return
    if not (found := upload.found) or not found.faces:
        upload.show("medium")
        return
    identities = site.gallery.identify(found).faces
    with answer:
        markup.notice(_summary(identities, found.faces), "good" if any(one.person for one in identities) else "unsure")
    photo, cards = st.columns(2, gap="medium") if upload.picture else (st.container(), st.container())
    with photo:
        upload.show("medium", mark_chosen=False)
    with cards:
        rows = controls.paged(range(len(identities)), _CARDS_A_PAGE)
        markup.faces(
            markup.card(as_jpeg(found.crops_rgb[row]), *_captions(row, identities[row], found.faces[row]))
            for row in rows
        )


def _summary(identities: tuple[Identity, ...], faces: list[Face]) -> str:
    parts = []
    if names := dict.fromkeys(str(Who.of(one)) for one in identities if one.person):
        parts.append(f"Recognised: {', '.join(names)}.")
    unnamed = Counter(one.code or face.hindrance for one, face in zip(identities, faces, strict=True) if not one.person)
    for code, count in unnamed.items():
        if code is None:
            parts.append(f"{counted(count, 'face')} matched nobody who is enrolled.")
        elif len(faces) == 1 or code is Reason.LOOK_ALIKE:
            parts.append(wording.advice(code))
        else:
            parts.append(f"{wording.briefly(code)}, so not named: {counted(count, 'face')}.")
    return " ".join(parts)


def _captions(row: int, identity: Identity, face: Face) -> list[str]:
    name = str(Who.of(identity)) or wording.briefly(identity.code or face.hindrance) or "No match"
    if identity.code is Reason.LOOK_ALIKE:
        name = f"{' or '.join(str(Who.of(one)) for one in identity.candidates)}?"
    captions = [f"{row + 1}. {name}"]
    if identity.start is not None and identity.end is not None:
        captions.append(f"{wording.clock(identity.start)} to {wording.clock(identity.end)}")
    if identity.similarity is not None and identity.code in (None, Reason.LOOK_ALIKE):
        captions += [f"Similarity {identity.similarity:.2f}", f"Needs {identity.threshold:.2f}"]
    return captions
