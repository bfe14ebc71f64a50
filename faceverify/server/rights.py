"""What a key may do, and what it is not told. Whatever is not granted here needs the right to "everything"."""

from dataclasses import replace
from typing import Literal

from faceverify.gallery.results import Enrolment
from faceverify.models.calibration import STRANGERS_NAMED
from faceverify.reasons import Reason
from faceverify.server.failures import RequestError
from faceverify.verification.verdicts import Verdict

Rights = Literal["match", "enroll", "everything"]

_TO_MATCH = {"/verify", "/identify", "/liveness", "/detect", "/embed", "/health"}
_ROUTES = {"match": _TO_MATCH, "enroll": _TO_MATCH | {"/enroll"}}
# The first lists people whom a face does not match. The others remove photos, or overrule the checks on a new one.
_RESERVED_FIELDS = ("top", "replace", "force", "allow_unlike", "allow_duplicate")


def check_route(rights: Rights, route: str) -> None:
    if rights != "everything" and route not in _ROUTES.get(rights, ()):
        raise _refusal(rights)


def check_fields(rights: Rights, fields: dict[str, object]) -> None:
    if rights != "everything" and (given := [name for name in _RESERVED_FIELDS if fields.get(name)]):
        raise _refusal(rights, given[0])


def check_rate(rights: Rights, far: float | None) -> None:
    """Refuse a limited key a high `far`, at which a few strangers' photos would match and so reveal anyone."""
    if rights != "everything" and far and far > STRANGERS_NAMED:
        raise _refusal(rights, "far")


def verdict_for(rights: Rights, verdict: Verdict, name: str | None, exact_id: str | None) -> Verdict:
    """Hide the person's details from a limited key unless the face matched, or it could try every ID."""
    if rights == "everything" or verdict:
        return verdict
    return replace(verdict, b=name or str(exact_id), id=exact_id or None, metadata=None)


def enrolment_for(rights: Rights, result: Enrolment, name: str | None, exact_id: str | None) -> Enrolment:
    """Hide the person's details from a limited key unless the photo was enrolled."""
    if rights == "everything" or result.enrolled:
        return result
    return replace(result, person=name or str(exact_id), id=exact_id or None)


def _refusal(rights: Rights, field: str | None = None) -> RequestError:
    return RequestError(f'this needs a key with more rights than "{rights}"', Reason.FORBIDDEN, field)
