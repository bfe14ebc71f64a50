"""Keeping nothing for longer than is stated: who is idle, and dropping the steps and records that are overdue."""

from collections.abc import Callable, Collection
from contextlib import suppress

from faceverify.errors import GalleryError
from faceverify.gallery.people.audit_trail import checked_days
from faceverify.gallery.people.recording import today
from faceverify.gallery.store import DAY, Dates, Store, Transaction

Choice = Callable[[Transaction, Collection[int] | None], list[int]]
"""Picks the people to forget, from those given or from everyone. It is asked again in the transaction that erases."""


def idle_for(days: int) -> Choice:
    """Only the day of a match is known, so whole days are counted from its end."""
    since = today() - checked_days(days, least=1) * DAY
    return lambda tx, among: tx.retention.idle(since, among)


def note_use(tx: Transaction, person: int, time: int) -> None:
    """For what shows a person to be in use as a match does, such as a new photo on a later day than their first."""
    if time // DAY > tx.retention.dates([person])[person].enrolled_at // DAY:
        note_match(tx, person, time)


def note_match(tx: Transaction, person: int, time: int | None) -> None:
    if time is not None and (uid := tx.audit.uid_of(person)):
        tx.retention.note_matches([(uid, time)])


def take_dates(tx: Transaction, person: int, dates: Dates) -> None:
    """Neither a merge nor an import may make someone idle who is in use."""
    note_use(tx, person, dates.enrolled_at)
    note_match(tx, person, dates.matched_at)


def drop_overdue(store: Store) -> None:
    """A gallery that is locked or read-only is left for the next time."""
    with suppress(GalleryError):
        while store.exists() and _has_overdue(store):
            with store.writing_if_free() as tx:
                tx.journal.drop_overdue()
                tx.audit.drop_some_overdue()


def _has_overdue(store: Store) -> bool:
    with store.reading() as tx:
        return bool(tx.journal.overdue()) or tx.audit.has_overdue()
