"""Name the people in a photo."""

import streamlit as st

from faceverify.faces.choice import NO_FACE
from faceverify.system.text import counted
from faceverify_ui import markup, widgets
from faceverify_ui.site import Site


def show(site: Site) -> None:
    if not site.gallery.people():
        st.info("Nobody is enrolled yet. Add someone on the Enrol page, then come back to name them in photos.")
        return
    if not (upload := widgets.photo_input("Photo")):
        st.caption("Add a photo, and everyone in it who is enrolled gets their name.")
        return
    photo = widgets.as_photo(upload)
    faces = sorted(site.gallery.identify(photo).faces, key=lambda face: face.box)
    labels = [(face.box, face.person or ("unclear" if face.reason else "unknown")) for face in faces]
    markup.photo_with_boxes(markup.Preview.of(photo), labels)
    if names := [face.person for face in faces if face.person]:
        markup.notice(f"{counted(len(faces), 'face')}. From the left: {', '.join(names)}", "good")
    elif faces:
        markup.notice(
            f"{counted(len(faces), 'face')}, and nobody who is enrolled. Add them on the Enrol page.", "unsure"
        )
    else:
        markup.notice(markup.sentence(NO_FACE), "unsure")
