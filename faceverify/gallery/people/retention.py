"""Keeping nothing for longer than is stated: who is idle, and dropping the steps and records that are overdue."""

from collections.abc import Callable, Collection
from contextlib import suppress

from faceverify.errors import GalleryError
from faceverify.gallery.people.audit_trail import checked_days
from faceverify.gallery.people.recording import today
from faceverify.gallery.store import DAY, Store, Transaction

Choice = Callable[[Transaction, Collection[int] | None], list[int]]
"""Picks the people to forget, from those given or from everyone. It is asked again in the transaction that erases."""


def idle_for(days: int) -> Choice:
    """Chooses the people who are idle for so many whole days, counted from the end of their last day of use."""
    since = today() - checked_days(days, least=1) * DAY
    return lambda tx, among: tx.retention.idle(since, among)


def drop_overdue(store: Store) -> None:
    """Drop the overdue steps and audit records. A locked or read-only gallery is left for next time."""
    with suppress(GalleryError):
        while store.exists() and _has_overdue(store):
            with store.writing_if_free() as tx:
                tx.journal.drop_overdue()
                tx.audit.drop_some_overdue()


def _has_overdue(store: Store) -> bool:
    with store.reading() as tx:
        return bool(tx.journal.overdue()) or tx.audit.has_overdue()
