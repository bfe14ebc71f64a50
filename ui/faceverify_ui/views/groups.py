"""The Gallery page's review of unnamed faces."""

import streamlit as st

from faceverify.gallery.names import clean_name
from faceverify.gallery.results import Group
from faceverify.system.text import counted
from faceverify_ui import markup, widgets
from faceverify_ui.site import Site

_GROUPS_A_PAGE, _FACES_A_PAGE = 4, 15


def show(site: Site) -> None:
    st.write("These faces seem to be one person. Tick any that are someone else, then give the rest a name.")
    with st.spinner("Grouping faces"):
        groups = site.gallery.groups(refresh=st.button("Look for new groups"))
    if not groups:
        st.info("No groups are waiting for a name. Press Look for new groups, or index more photos.")
    for group in widgets.paged(groups, "groups", _GROUPS_A_PAGE):
        with st.container(border=True):
            _show_group(site, group)


def _show_group(site: Site, group: Group) -> None:
    gallery, number = site.gallery, group.group
    st.write(f"**{counted(len(group.faces), 'face')}**")
    # Kept apart from the boxes themselves, whose state Streamlit drops when their page is turned.
    ticked: set[int] = st.session_state.setdefault("ticked", set())
    for face in widgets.grid(gallery.faces(widgets.paged(group.faces, "faces", _FACES_A_PAGE, key=number))):
        markup.face_card(gallery.crop(face.face), hover=face.photo or "")
        if st.checkbox("Wrong", face.face in ticked, key=f"wrong {face.face}"):
            ticked.add(face.face)
        else:
            ticked.discard(face.face)
    wrong = sorted(ticked.intersection(group.faces))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", key=f"name {number}", placeholder="A new or an enrolled person")
        naming = st.button("Name them", key=f"save {number}", type="primary")
        splitting = st.button("Split off the ticked", key=f"split {number}", disabled=not wrong)
    if not (naming or splitting):
        return
    if naming:
        name = clean_name(name)
    if wrong:
        gallery.split_group(number, wrong)
        ticked.difference_update(wrong)
    if splitting:
        widgets.finish(f"Split off {counted(len(wrong), 'face')}.")
    named = gallery.name_faces(set(group.faces) - set(wrong), name)
    widgets.finish(f"Named {counted(named, 'face')} {name}.")
