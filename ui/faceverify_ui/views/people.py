"""Browse, rename, merge and forget people."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from faceverify.gallery.results import Forgetting, GalleryFace, Person
from faceverify.system.text import counted
from faceverify_ui import actions, controls, markup, state, viewer
from faceverify_ui.actions import Message
from faceverify_ui.controls import Who
from faceverify_ui.site import Site

_TASKS = {"faces": "Faces", "rename": "Rename", "merge": "Merge", "forget": "Forget"}
_PREVIEW_FACES = 4


def show(site: Site) -> None:
    if chosen := controls.people_in_url(site):
        _person(site, chosen[0])
        return
    wanted = state.text("Search", "q", placeholder="Part of a name, or an ID", type="search", live=True)
    if state.get("person") or state.get("id"):
        st.warning("That person is no longer in the gallery. They may have been renamed, merged or forgotten.")
    found = site.gallery.people(wanted) if wanted else None
    count = site.gallery.info().people if found is None else len(found)
    if not count:
        st.info("No name contains that. Try fewer letters." if wanted else controls.NOBODY)
        return
    page = controls.page_of(count)
    for person in controls.grid(found[page] if found else site.gallery.people(offset=page.start, limit=controls.PAGE)):
        who = Who.of(person)
        markup.face(markup.card(site.gallery.crop(person.face or 0), str(who), counted(person.photos, "photo")))
        st.button("Open", f"open {hash(who)}", on_click=_open, args=(who,), width="stretch")


def _open(who: Who | None) -> None:
    controls.go_to_people([who], do=None, faces=None, near=None)


def _person(site: Site, person: Person) -> None:
    who = Who.of(person)
    st.button("Back to everyone", on_click=_open, args=(None,), type="tertiary", icon=":material/arrow_back:")
    photos = counted(person.photos, "photo") if person.photos else "No photo is left. Add one on the Enrol page."
    markup.notice(photos, heading=str(who))
    task = state.choice("Task", "do", _TASKS, hide_label=True, resets="faces")
    {"faces": _faces, "rename": _rename_form, "merge": _merge_form, "forget": _forget_form}[task](site, person)


def _card(site: Site, face: GalleryFace) -> str:
    return markup.card(site.gallery.crop(face.face), Path(face.photo or "Photo is gone").name, hover=face.photo or "")


def _faces(site: Site, person: Person) -> None:
    who = Who.of(person)
    for face in controls.grid(controls.paged(site.gallery.faces_of(who.name, id=who.id), name="faces")):
        markup.face(_card(site, face))
        actions.button(site, "Remove", partial(_remove, site), face, who, width="stretch")
        if not face.enrolled:
            viewer.open_button(site, face.face, face.photo)


def _remove(site: Site, face: GalleryFace, who: Who) -> str:
    site.gallery.remove_faces(face.face, who.name, id=who.id, shown=face)
    return f"Removed that face from {who}."


def _rename_form(site: Site, person: Person) -> None:
    who = Who.of(person)
    with st.form(key := f"rename {hash(who)}", border=False):
        st.text_input("New name", who.name, key=f"{key} name", width=400)

        def rename() -> str:
            new = Who(st.session_state[f"{key} name"].strip(), who.id)
            site.gallery.rename(who.name, new.name, id=who.id, shown=person)
            _open(new)
            return f"Renamed {who} to {new}."

        st.form_submit_button("Save the name", type="primary", on_click=actions.perform, args=(site, rename))


def _merge_form(site: Site, person: Person) -> None:
    who = Who.of(person)
    others = [other for other in controls.listed_people(site, "merge") if other != who]
    label, hint = "This is the same person as", "Type or choose a name"
    key = f"merge {hash(who)}"
    into = st.selectbox(label, others, None, key=key, placeholder=hint, width=400, on_change=actions.drop_refusal)
    if not into or not (other := controls.look_up(site, into)):
        return
    for column, one in zip(st.columns(2), (person, other), strict=True):
        with column.container(border=True):
            markup.lines(f"{Who.of(one)}, {counted(one.photos, 'photo')}")
            faces = site.gallery.faces_of(one.person, id=one.id or "", limit=_PREVIEW_FACES)
            markup.faces(_card(site, face) for face in faces)
    markup.lines(f"All of these will be called {into}, and {who} will leave the list.")
    actions.button(
        site, "Merge the two", partial(_merge, site, [person, other]), who, into, forceable=True, type="primary"
    )


def _merge(site: Site, shown: list[Person], who: Who, into: Who, force: bool = False) -> str:
    site.gallery.merge(who.name, into.name, id=who.id, into_id=into.id, force=force, shown=shown)
    _open(Who(into.name, into.id or who.id))
    return f"Merged {who} into {into}."


def _forget_form(site: Site, person: Person) -> None:
    who = Who.of(person)
    # A dry run reads every indexed file's metadata, so it is not done again for each tick or turn of a page.
    version = person.number, site.gallery.last_step(), site.gallery.info()
    if state.visit().get("planned at") != version:
        state.visit().update({"plan": site.gallery.forget(who.name, id=who.id, dry_run=True), "planned at": version})
    plan: Forgetting = state.visit()["plan"]
    text = f"This erases the name and the {counted(len(plan.faces), 'face')} below from the gallery, for good."
    markup.notice(f"{text} No photo is touched.", "bad")
    _listed(site, plan.faces, "faces")
    if plan.sidecars:
        with st.expander(f"The name is also taken out of {counted(len(plan.sidecars), 'sidecar file')}"):
            markup.lines(*plan.sidecars)
    if plan.named_in:
        with st.expander(f"Other programs wrote the name in {counted(len(plan.named_in), 'file')}, where it stays"):
            markup.lines(*plan.named_in)
    if plan.unsearched:
        text = "These folders are missing or empty, so the name may stay in their sidecars."
        markup.notice(f"{text} If a drive is unplugged, plug it in and reload this page first.", "unsure")
        markup.lines(*plan.unsearched)
    if plan.near:
        st.write("These near matches will **stay**. If any is theirs, confirm it in the Gallery's search first.")
        _listed(site, plan.near, "near")
    sure = st.checkbox("I understand that this cannot be undone", key=f"sure {hash(plan)}")
    actions.button(site, "Forget this person", partial(_forget, site), plan, type="primary", disabled=not sure)


def _listed(site: Site, faces: Sequence[GalleryFace], name: str) -> None:
    markup.faces([_card(site, face) for face in controls.paged(faces, name=name)])


def _forget(site: Site, plan: Forgetting) -> Message:
    who = Who.of(plan)
    site.downloads.revoke_all()
    st.session_state.pop("photos", None)
    state.visit().update({"plan": None, "planned at": None})
    erased = site.gallery.forget(who.name, id=who.id, shown=plan)
    _open(None)
    return Message(f"Forgot {who} and {counted(erased, 'face')}.")
