"""`forget`: erasing one person, or many, from the gallery and from the sidecars that we wrote."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from faceverify.errors import FaceVerifyError, UnknownPersonError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.exchange.mentions import Subject, find_mentions
from faceverify.gallery.exchange.own_regions import record_earlier_sidecars
from faceverify.gallery.exchange.sidecar_erasure import finish_erasures, to_erase
from faceverify.gallery.lookup import PersonKey, located
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.names import name_digest, name_key
from faceverify.gallery.people import erasures
from faceverify.gallery.people.recording import Recorder
from faceverify.gallery.people.retention import Choice, idle_for
from faceverify.gallery.photos.grouping import refresh_groups
from faceverify.gallery.photos.inheritance import mark_of
from faceverify.gallery.photos.listed import forget_listings
from faceverify.gallery.photos.search import Searcher
from faceverify.gallery.places import at_any
from faceverify.gallery.results import Erasure, Forgetting
from faceverify.gallery.shown import Plans, stale
from faceverify.gallery.store import RegionRecord, StoredFace, StoredPerson, Transaction, despite_others
from faceverify.media.folders import holds_media
from faceverify.reasons import Reason
from faceverify.system.files import StrPath

_PEOPLE_A_TRANSACTION = 100


class _Target(NamedTuple):
    person: StoredPerson
    faces: list[StoredFace]
    near: list[StoredFace]
    token: str


class _Draft(NamedTuple):
    """The part of a plan that comes from the gallery, before the indexed folders are searched."""

    plan: Forgetting
    subject: Subject
    tagged: list[str]  # the photos whose tags named them


def plan(bound: BoundStore, key: PersonKey) -> Forgetting:
    with bound.reading(pipeline := _prepared(bound)) as tx:
        if (target := _target(Matcher(tx, pipeline.model.calibration), key, None)) is None:
            unfinished = tuple(sorted({record.sidecar for record in to_erase(tx, key.name)}))
            return Forgetting(key.name or str(key.id), key.id, (), unfinished, ())
        draft = _draft(tx, target)
    return _completed(bound, pipeline, [draft])[0]


def _plan_each(bound: BoundStore, choose: Choice) -> list[Forgetting]:
    with bound.reading(pipeline := _prepared(bound), long=True) as tx:
        keys = [PersonKey(person.name, person.id or "") for person in tx.people.by_row(choose(tx, None)).values()]
        matcher = Matcher(tx, pipeline.model.calibration)
        drafts = [_draft(tx, target) for key in keys if (target := _target(matcher, key, None))]
    return sorted(_completed(bound, pipeline, drafts), key=lambda one: (name_key(one.person), one.id or ""))


def forget(bound: BoundStore, recorder: Recorder, key: PersonKey, shown: Forgetting | str | None) -> int:
    """Gives the number of faces erased. Run again after a failure or a kill, it finishes what is left."""
    with bound.reading(pipeline := _prepared(bound)) as tx:
        subject = (
            _subject(tx, target) if (target := _target(Matcher(tx, pipeline.model.calibration), key, shown)) else None
        )
        tx.index.leave_unsaved()
    if subject:
        ((ours, _),) = find_mentions(bound.store, pipeline, [subject], in_photos=False)  # slow, so outside the lock
        with bound.writing(pipeline, long=True) as tx:
            if target := _target(Matcher(tx, pipeline.model.calibration), key, shown):
                if target.person.row != subject.row:
                    raise stale(f'"{target.person.name}" has become someone else')
                _erase(tx, target.person, target.faces, ours)
                recorder.erasure(tx, "forget")
    _finish(bound)
    return len(target.faces) if target else 0


def expire(bound: BoundStore, recorder: Recorder, days: int, dry_run: bool, shown: Plans | None) -> list[Forgetting]:
    recorder.flush()  # A match that waits to be written may keep someone from expiring.
    choose = idle_for(days)
    return _plan_each(bound, choose) if dry_run else _forget_each(bound, recorder, "expire", choose, shown)


def apply_erasures(
    bound: BoundStore, recorder: Recorder, listed: StrPath | Iterable[Erasure | str], dry_run: bool, shown: Plans | None
) -> list[Forgetting]:
    choose = erasures.holders_of(uids := erasures.uids_in(listed))
    if dry_run:
        return _plan_each(bound, choose)
    erasures.remember(bound.store, uids)
    return _forget_each(bound, recorder, "apply-erasures", choose, shown)


def _forget_each(
    bound: BoundStore, recorder: Recorder, action: str, choose: Choice, shown: Plans | None
) -> list[Forgetting]:
    """Erase the people, and give what went. Anyone changed since shown, or no longer chosen, is skipped."""
    plans, pipeline, erased = _plans_shown(bound, choose, shown), _prepared(bound), []
    for first in range(0, len(plans), _PEOPLE_A_TRANSACTION):
        some = plans[first : first + _PEOPLE_A_TRANSACTION]
        with bound.reading(pipeline, long=True) as tx:
            subjects = [_subject(tx, target) for target, _ in _still_due(tx, pipeline, choose, some)]
            tx.index.leave_unsaved()
        found = find_mentions(bound.store, pipeline, subjects, in_photos=False)
        ours = {subject.row: mentions.ours for subject, mentions in zip(subjects, found, strict=True)}
        with bound.writing(pipeline, long=True) as tx:
            for target, planned in _still_due(tx, pipeline, choose, some):
                if target.person.row in ours:
                    faces = tuple(located(tx, target.faces))
                    _erase(tx, target.person, target.faces, ours[target.person.row])
                    recorder.erasure(tx, action)
                    erased.append(replace(planned, faces=faces))
    _finish(bound)
    return erased


def _prepared(bound: BoundStore) -> Pipeline:
    pipeline = bound.ready()
    record_earlier_sidecars(bound.store)
    refresh_groups(bound, pipeline)
    return pipeline


def _draft(tx: Transaction, target: _Target) -> _Draft:
    person, faces, near = target.person, tuple(located(tx, target.faces)), tuple(located(tx, target.near))
    tagged = tx.photos.of_faces(face.row for face in target.faces if face.named_by == "tag" and face.tag)
    paths = [photo.path for photos in tagged.values() for photo in photos]
    return _Draft(Forgetting(person.name, person.id, faces, (), near, token=target.token), _subject(tx, target), paths)


def _completed(bound: BoundStore, pipeline: Pipeline, drafts: list[_Draft]) -> list[Forgetting]:
    """Finish the plans by searching the indexed folders for files that hold each name."""
    with bound.reading(pipeline) as tx:
        folders = tx.folders.with_photos().union(tx.folders.all()) if drafts else ()
    known, plans = dict[str, bool](), []
    missing = {Path(folder) for folder in folders if not holds_media(folder, known)}
    unsearched = tuple(sorted(str(folder) for folder in missing if missing.isdisjoint(folder.parents)))
    found = find_mentions(bound.store, pipeline, [draft.subject for draft in drafts], in_photos=True)
    for (planned, subject, tagged), (ours, other_files) in zip(drafts, found, strict=True):
        # An unplugged drive cannot be looked through, but its tags named them when they were last read.
        named_in = tuple(sorted(other_files + [path for path in tagged if not holds_media(Path(path).parent, known)]))
        sidecars = tuple(sorted({record.sidecar for record in (*subject.records, *ours)}))
        plans.append(replace(planned, sidecars=sidecars, named_in=named_in, unsearched=unsearched))
    return plans


def _plans_shown(bound: BoundStore, choose: Choice, shown: Plans | None) -> list[Forgetting]:
    if shown is None:
        return _plan_each(bound, choose)
    given = [shown] if isinstance(shown, str) else list(shown)
    plans, tokens = (
        [one for one in given if isinstance(one, Forgetting)],
        {one for one in given if isinstance(one, str)},
    )
    return plans + [one for one in (_plan_each(bound, choose) if tokens else ()) if one.token in tokens]


def _still_due(
    tx: Transaction, pipeline: Pipeline, choose: Choice, plans: list[Forgetting]
) -> list[tuple[_Target, Forgetting]]:
    matcher, due = Matcher(tx, pipeline.model.calibration), {}
    for planned in plans:
        try:
            if target := _target(matcher, PersonKey(planned.person, planned.id or ""), planned):
                due[target.person.row] = target, planned
        except FaceVerifyError as error:
            if error.code not in (Reason.STALE, Reason.CONFLICT):
                raise
    chosen = set(choose(tx, due))
    return [pair for row, pair in due.items() if row in chosen]


def _finish(bound: BoundStore) -> None:
    failures = despite_others(lambda: finish_erasures(bound.store, look_everywhere=True))
    despite_others(bound.store.scrub)
    if failures:
        listed = ", ".join(f"{sidecar} ({cause})" for sidecar, cause in failures.items())
        message = f"erased from the gallery, but a forgotten name may still be in {listed}; mend that and forget again"
        raise FaceVerifyError(message, Reason.UNWRITABLE)


def _target(matcher: Matcher, key: PersonKey, shown: Forgetting | str | None) -> _Target | None:
    """Whom and what to erase, which must be no more than was `shown`. None if only an earlier run's work is left."""
    tx, token = matcher.tx, shown.token if isinstance(shown, Forgetting) else shown
    changed = stale(f'"{key.name or key.id}" has changed')
    if (person := key.find(tx) if token else _person_or_unfinished(tx, key)) is None:
        if token:
            raise changed
        return None
    faces, near = _faces(matcher, person)
    who = _digest(person.name, person.id, sorted(tx.people.uids(person.row)))  # A merge brings another uid.
    present_token = f"{who}-{_digest(sorted(face.row for face in faces))}"
    if isinstance(shown, Forgetting):
        seen = {face.face for face in shown.faces}
        if not shown.token.startswith(who) or any(face.person and face.row not in seen for face in faces):
            raise changed
        faces = [face for face in faces if face.row in seen]
    elif shown is not None and shown != present_token:
        raise changed
    return _Target(person, faces, near, present_token)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def _subject(tx: Transaction, target: _Target) -> Subject:
    row, template = target.person.row, tx.people.template(target.person.row)
    face_ids, embedding = {face.row for face in target.faces}, template.embedding if template else None
    return Subject(row, tx.people.all_names(target.person), face_ids, embedding, tx.regions.of_person(row))


def _person_or_unfinished(tx: Transaction, key: PersonKey) -> StoredPerson | None:
    """The person; or None if they are gone already, but an earlier `forget` left work undone."""
    try:
        return key.require(tx)
    except UnknownPersonError:
        if to_erase(tx, key.name) or tx.needs_scrub():
            return None
        raise


def _faces(matcher: Matcher, person: StoredPerson) -> tuple[list[StoredFace], list[StoredFace]]:
    """The faces to erase, which are named as the person or found by a search; and the near matches, which stay."""
    tx, hits = matcher.tx, Searcher(matcher, maybe=True).for_person(person)
    theirs = {face.row: face for face in tx.faces.of_person(person.row)}
    theirs |= {hit.face.row: hit.face for hit in hits if not hit.maybe}
    # The same photo may be enrolled under another account too, and then its indexed face stays with that one.
    for other in (
        duplicate
        for duplicate in tx.faces.duplicates_of(theirs)
        if duplicate.enrolled and duplicate.person != person.row
    ):
        for duplicate in tx.faces.duplicates_of([other.row]):
            if duplicate.named_by == "duplicate":
                theirs.pop(duplicate.row, None)
    return list(theirs.values()), [hit.face for hit in hits if hit.maybe]


def _erase(tx: Transaction, person: StoredPerson, faces: list[StoredFace], unrecorded: list[RegionRecord]) -> None:
    marks, names = [(face.hash, mark_of(tx, face)) for face in faces], tx.people.all_names(person)
    tx.regions.put(unrecorded)
    forget_listings(tx, person.row, names)
    tx.erase(person.row, [face.row for face in (*faces, *tx.faces.removed_from(person.row))])
    tx.faces.shorten_tags(name_digest(name) for name in names if not tx.people.ever_called(name))
    for content_hash, mark in marks:
        if not at_any(mark.place, (other.place for other in tx.faces.in_content(content_hash) if other.person)):
            tx.photos.mark_forgotten(content_hash, mark)
