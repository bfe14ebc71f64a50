"""Everyone, and a page for each: their photos, adding more, and renaming, merging or forgetting them."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from faceverify.gallery.results import Forgetting, Person
from faceverify.system.text import counted, printable
from faceverify_ui import actions, controls, corrections, markup, results, state
from faceverify_ui.actions import Message
from faceverify_ui.components import grid
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile
from faceverify_ui.who import Who

_TABS = {
    "photos": "Photos",
    "faces": "Faces",
    "add": "Add more",
    "rename": "Rename",
    "merge": "Merge",
    "forget": "Forget",
}
_PREVIEW_FACES = 4


def show(site: Site) -> None:
    if chosen := controls.people_in_url(site):
        _person(site, chosen[0])
        return
    wanted = state.text("Search", "q", placeholder="Part of a name, or an ID", type="search", live=True, width=400)
    if state.get("person") or state.get("id"):
        st.warning("That person is no longer in the gallery. They may have been renamed, merged or forgotten.")
    if not (people := site.gallery.people(wanted, limit=grid.limit() + 1)):
        st.info("No name contains that. Try fewer letters." if wanted else controls.NOBODY)
        return
    tiles, has_more = list(map(_tile, people[: grid.limit()])), len(people) > grid.limit()
    summary = "Over " * has_more + counted(len(tiles), "person", "people")
    grid.show(site, "people", tiles, "people", summary=summary, on_open=lambda tile: _open(tile.who), has_more=has_more)


def _tile(person: Person) -> Tile:
    """A person's tile. The ID has a line of its own, since a long name is cut short."""
    note = f"ID {person.id}" if person.id else counted(person.photos, "face")
    return Tile(None, person.face, Who.of(person), label=printable(person.person), note=printable(note))


def _open(who: Who | None) -> None:
    controls.go_to_people([who], do=None)


def _person(site: Site, person: Person) -> None:
    with st.container(key="person", horizontal=True, vertical_alignment="center"):
        if person.face:
            markup.face(markup.card(site.gallery.crop(person.face), small=True))
        markup.notice(f"{counted(person.photos, 'face')} with this name", heading=str(Who.of(person)))
        st.button("Everyone", on_click=_open, args=(None,), type="tertiary", icon=":material/arrow_back:")
    views = {"photos": _photos, "faces": _faces, "add": _add_more}
    views |= {"rename": _rename_form, "merge": _merge_form, "forget": _forget_form}
    with state.tabs("do", _TABS) as task:
        views[task](site, person)


def _photos(site: Site, person: Person) -> None:
    who = Who.of(person)
    if matches := site.gallery.search(person=who.name, id=who.id):
        results.show(site, matches, [person], "photos", who)
    else:
        st.caption("They are in no indexed photo. Folders are indexed on the Gallery page.")
        _faces(site, person)


def _faces(site: Site, person: Person) -> None:
    who = Who.of(person)
    faces = sorted(site.gallery.faces_of(who.name, id=who.id), key=lambda face: not face.enrolled)
    tiles = [Tile.of_face(face, "Enrolled" if face.enrolled else "Named in your photos") for face in faces]
    offered = [
        grid.Action("Remove", partial(_remove, site, who)),
        grid.Action("Not them", partial(corrections.reject, site, [person])),
    ]
    summary = "They are recognised by these faces. Select any to remove or move." if faces else "No face is left."
    grid.show(site, "faces", tiles, "faces", offered, summary=summary, subject=who)


def _remove(site: Site, who: Who, tiles: Sequence[Tile]) -> str:
    faces = corrections.as_shown(site, tiles)
    removed = site.gallery.remove_faces([face.face for face in faces], who.name, id=who.id, shown=faces)
    return f"Removed {counted(removed, 'face')} from {who}."


def _add_more(site: Site, person: Person) -> None:
    who = Who.of(person)
    label, address = "Upload photos, or use the camera", {"person": who.name, "id": who.id}
    st.page_link(st.session_state["pages"]["Enrol"], label=label, icon=":material/add_a_photo:", query_params=address)
    matches = site.gallery.search(person=who.name, id=who.id, maybe=True)
    tiles = results.tiles_of(site, [match for match in matches if match.maybe])
    guessed = results.tiles_of(site, [match for match in matches if not (match.maybe or match.confirmed)])
    tiles += [tile._replace(section="Recognised, but not confirmed") for tile in guessed]
    summary = "Or select those of these faces that are theirs." if tiles else "No other indexed face is like theirs."
    grid.show(site, "more", tiles, "faces", grid.corrections_of(site, [person]), summary=summary, subject=who)


def _rename_form(site: Site, person: Person) -> None:
    who = Who.of(person)

    def rename() -> str:
        new = Who(st.session_state[f"{key} name"].strip(), who.id)
        site.gallery.rename(who.name, new.name, id=who.id, shown=person)
        _open(new)
        return f"Renamed {who} to {new}."

    def change_id() -> str:
        new_id = st.session_state[f"{key} id"].strip()
        _open(new := Who.of(site.gallery.update(who.name, id=who.id, new_id=new_id, shown=person)))
        return f"{who} is now {new}."

    key = f"rename {hash(who)}"
    for label, part, value, change in (("New name", "name", who.name, rename), ("ID", "id", who.id, change_id)):
        with st.form(f"{key} {part} form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(label, value, key=f"{key} {part}", width=400)
            st.form_submit_button(f"Save the {'ID' if part == 'id' else part}", on_click=actions.callback(site, change))
    st.caption("An ID is your own, such as a staff number. It tells namesakes apart.")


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
            markup.faces(markup.card(site.gallery.crop(face.face)) for face in faces)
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
    grid.show(site, "erased", list(map(Tile.of_face, plan.faces)), "faces", short=True)
    controls.long_list(f"The name is also taken out of {counted(len(plan.sidecars), 'sidecar file')}", plan.sidecars)
    others = counted(len(plan.named_in), "file")
    controls.long_list(f"Other programs wrote the name in {others}, where it stays", plan.named_in)
    if plan.unsearched:
        text = "These folders are missing or empty, so the name may stay in their sidecars."
        markup.notice(f"{text} If a drive is unplugged, plug it in and reload this page first.", "unsure")
        markup.lines(*plan.unsearched)
    if plan.near:
        st.write("These near matches will **stay**. If any is theirs, confirm it under Add more first.")
        grid.show(site, "near", list(map(Tile.of_face, plan.near)), "faces", short=True)
    sure = st.checkbox("I understand that this cannot be undone", key=f"sure {hash(plan)}")
    actions.button(site, "Forget this person", partial(_forget, site), plan, type="primary", disabled=not sure)


def _forget(site: Site, plan: Forgetting) -> Message:
    who = Who.of(plan)
    site.downloads.revoke_all()
    site.tiles.revoke_all()
    site.enrolling = site.enrolling if site.enrolling and site.enrolling.job.is_alive() else None  # It lists names.
    st.session_state.pop("photos", None)
    state.visit().update({"plan": None, "planned at": None})
    erased = site.gallery.forget(who.name, id=who.id, shown=plan)
    _open(None)
    return Message(f"Forgot {who} and {counted(erased, 'face')}.")
