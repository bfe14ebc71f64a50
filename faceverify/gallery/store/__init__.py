"""The only code that knows a database or FAISS. Callers get repositories from a transaction, and plain records."""

from faceverify.gallery.store.address import Address, Location, location_of
from faceverify.gallery.store.database import Access
from faceverify.gallery.store.records import (
    DAY,
    AuditRow,
    Binding,
    Content,
    Dates,
    IndexedPhoto,
    Labels,
    Mark,
    NewFace,
    RegionRecord,
    StoredFace,
    StoredPerson,
    Template,
    code_of_format_1,
    face_fields,
    face_from,
    place_from,
    short_tag,
)
from faceverify.gallery.store.transaction import Store, Transaction, collection_schemas, despite_others
from faceverify.gallery.store.upgrades import FORMAT

__all__ = [
    "DAY",
    "FORMAT",
    "Access",
    "Address",
    "AuditRow",
    "Binding",
    "Content",
    "Dates",
    "IndexedPhoto",
    "Labels",
    "Location",
    "Mark",
    "NewFace",
    "RegionRecord",
    "Store",
    "StoredFace",
    "StoredPerson",
    "Template",
    "Transaction",
    "code_of_format_1",
    "collection_schemas",
    "despite_others",
    "face_fields",
    "face_from",
    "location_of",
    "place_from",
    "short_tag",
]
