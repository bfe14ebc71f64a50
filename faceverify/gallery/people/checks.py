"""The checks that keep a wrong face from getting someone's name, whichever way the name is given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.gallery.matching import appearances, claims
from faceverify.gallery.matching.appearances import Appearance, Probe
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.results import Candidate
from faceverify.gallery.store import StoredPerson, Template
from faceverify.models.calibration import DEFAULT_FAR
from faceverify.reasons import Reason
from faceverify.verification.templates import agreeing, most_typical, template_of

FORCE = "if it is right, force it"


class DuplicateError(FaceVerifyError):
    """A refusal to name faces, because they match another enrolled person: the `candidate`."""

    code = Reason.DUPLICATE

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        who = f'"{candidate.person}"' + (f' (ID "{candidate.id}")' if candidate.id else "")
        super().__init__(f"these faces match {who} at {candidate.similarity:.2f}; {FORCE}")

    def __reduce__(self) -> tuple[type, tuple[Candidate]]:
        return DuplicateError, (self.candidate,)


class Doubt(NamedTuple):
    """With the code `duplicate`, `candidate` is whom the face matched."""

    code: Reason
    candidate: Candidate | None = None


def enrolment_doubts(
    matcher: Matcher, person: int | None, probes: Sequence[Probe], offered: int, unlike: bool, duplicate: bool
) -> list[Doubt | None]:
    """For each face, why it should not be enrolled as this person, or None. `person` is None for someone new.

    `unlike` and `duplicate` each turn off the check of that name.
    """
    template = matcher.tx.people.template(person) if person else None
    fitting = _verifying(matcher, person, template, probes, offered)
    asked = [_with_group(matcher, [probe.appearance], [probe.indexed.row] if probe.indexed else []) for probe in probes]
    if template is None and any(fitting):  # They are one person, so they are all someone else's faces or none is.
        whole = appearances.together([one for one, fits in zip(asked, fitting, strict=True) if fits])
        asked = [whole if fits else one for one, fits in zip(asked, fitting, strict=True)]
    distinct = [] if duplicate else list(dict.fromkeys(asked))
    rivals = dict(zip(distinct, claims.rivals(matcher, distinct, person), strict=True))
    doubts: list[Doubt | None] = []
    for probe, appearance, fits in zip(probes, asked, fitting, strict=True):
        rival = rivals.get(appearance)
        if person and template and fits and not (rival or duplicate):
            rival = claims.contender(matcher, probe, matcher.enrolled.fit(probe.appearance, person))
        if rival:
            doubts.append(Doubt(Reason.DUPLICATE, matcher.candidate(rival)))
        else:
            doubts.append(None if fits or unlike else Doubt(probe.face.hindrance or Reason.UNLIKE_PERSON))
    return doubts


def _verifying(
    matcher: Matcher, person: int | None, template: Template | None, probes: Sequence[Probe], offered: int
) -> list[bool]:
    """Which faces match the person's template, which is then tried again with those faces added to it.

    Each photo offered is one more chance for a stranger, so they share the default rate.
    """
    embeddings, fitting = np.array([probe.appearance.embedding for probe in probes]), np.zeros(len(probes), bool)
    if template is None:
        # Start from the most typical clear photo, so that an outlier is refused even if it was given first.
        if not (clear := [row for row, probe in enumerate(probes) if probe.face.hindrance is None]):
            return fitting.tolist()
        fitting[first := clear[most_typical(embeddings[clear])]] = True
        # Keep one photo's consistency. If it were measured on the others, an impostor would lower the threshold.
        person, template = None, Template(embeddings[first], 1)
    threshold, known, joined = matcher.rules.at(DEFAULT_FAR / offered), template, np.zeros(len(probes), bool)
    for _ in range(2):
        for row in np.flatnonzero(~fitting & (embeddings @ template.embedding >= threshold.score)).tolist():
            claim = matcher.enrolled.claim(probes[row].appearance, person, template, threshold)
            fitting[row] = joined[row] = claim.passes and not (person and claims.denies(matcher, probes[row], claim))
        template = known._replace(embedding=template_of(np.vstack([known.embedding, embeddings[joined]])))
    return fitting.tolist()


def _with_group(matcher: Matcher, faces: list[Appearance], face_ids: list[int]) -> Appearance:
    """The faces as one appearance, with their groups' companions and corrections as further evidence."""
    groups = dict.fromkeys(matcher.appearances_of(face_ids).values()) if face_ids else ()
    return appearances.together(faces, list(groups))


def check_naming(matcher: Matcher, person: StoredPerson, face_ids: list[int]) -> None:
    """Refuse to give unnamed faces to the wrong person. The user has seen them, so they need only be `alike`."""
    tx, alike = matcher.tx, matcher.rules.calibration.alike()
    ids, embeddings = tx.faces.embeddings(face_ids)
    if not len(ids):
        return
    (appearance,) = appearances.of_face_sets(tx, [ids.tolist()])
    grouped = [face_id for face_id, number in tx.groups.numbers(ids).items() if number]
    (rival,) = claims.rivals(matcher, [_with_group(matcher, [appearance], grouped)], person.row)
    if rival:
        raise DuplicateError(matcher.candidate(rival))
    template = tx.people.template(person.row)
    known = template.embedding if template else embeddings[most_typical(embeddings)]
    fits = agreeing(embeddings, known[None], alike) & (appearance.embedding @ known >= alike)
    if not fits.all():
        message = f'face {ids[np.argmin(fits)]} does not look like the other faces of "{person.name}"; {FORCE}'
        raise FaceVerifyError(message, Reason.UNLIKE_PERSON)
    if second := claims.second_in_a_photo(matcher, ids.tolist(), person.row):
        message = f'face {second} is in a photo beside "{person.name}", so it is someone else; {FORCE}'
        raise FaceVerifyError(message, Reason.UNLIKE_PERSON)


def check_merging(matcher: Matcher, person: StoredPerson, into: StoredPerson) -> None:
    tx = matcher.tx
    one, other = tx.people.template(person.row), tx.people.template(into.row)
    if one and other and one.embedding @ other.embedding < matcher.rules.calibration.alike():
        raise FaceVerifyError(f'"{person.name}" does not look like "{into.name}"; {FORCE}', Reason.UNLIKE_PERSON)
    if claims.second_in_a_photo(
        matcher, [face.row for face in tx.faces.of_person(person.row) if not face.code], into.row
    ):
        message = f'"{person.name}" is in a photo beside "{into.name}", so they are two people; {FORCE}'
        raise FaceVerifyError(message, Reason.UNLIKE_PERSON)
