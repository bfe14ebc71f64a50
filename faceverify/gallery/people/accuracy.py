"""How well a gallery tells its own people apart, measured on a sample of their named faces."""

import math
from dataclasses import dataclass, replace

from faceverify.gallery.lookup import described
from faceverify.gallery.matching import appearances
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.results import Person
from faceverify.gallery.store import StoredFace, Template
from faceverify.verification.templates import consistency, template_of

_PEOPLE, _FACES = 200, 300  # at most so many are tried, so that a gallery of any size answers in a second or two
_FACES_READ = 32  # of one person


@dataclass(frozen=True)
class Accuracy:
    """Two trials on `faces` named faces of `people` people, at the default rates.

    `compared` counts the faces whose person has other photos, and `verified` those that matched those photos alone.
    Each face was also identified as if its person were not enrolled; `misnamed` counts those that got another name.
    `confused` lists those pairs of people.
    """

    people: int
    faces: int
    compared: int
    verified: int
    misnamed: int
    confused: tuple[tuple[Person, Person], ...]


def measure(matcher: Matcher) -> Accuracy:
    tx, everyone = matcher.tx, matcher.tx.people.listing()
    sampled = everyone[:: math.ceil(len(everyone) / _PEOPLE) or 1]
    usable = ([face for face in tx.faces.of_person(one.row, limit=_FACES_READ) if not face.code] for one in sampled)
    faces_of = {person.row: faces for person, faces in zip(sampled, usable, strict=True) if faces}
    verified: list[bool | None] = []
    mistaken: list[tuple[int, int]] = []
    for person, faces in faces_of.items():
        tried = faces[-(_FACES // len(faces_of)) :]
        probes = appearances.of_face_sets(tx, [[face.row] for face in tried])
        verified += [_verifies(matcher, probe, face, faces) for probe, face in zip(probes, tried, strict=True)]
        strangers = [replace(probe, ruled_out=probe.ruled_out | {person}) for probe in probes]
        named = (answer.person for answer in matcher.of_appearances(strangers, matcher.enrolled))
        mistaken += [(min(person, other), max(person, other)) for other in named if other]
    rows = {row for pair in mistaken for row in pair}
    people = {person.number: person for person in described(tx, [one for one in everyone if one.row in rows])}
    confused = tuple((people[one], people[other]) for one, other in dict.fromkeys(mistaken))
    compared = [passed for passed in verified if passed is not None]
    return Accuracy(len(faces_of), len(verified), len(compared), sum(compared), len(mistaken), confused)


def _verifies(
    matcher: Matcher, probe: appearances.Appearance, face: StoredFace, their_faces: list[StoredFace]
) -> bool | None:
    """Whether the face matches a template of its person's other photos. None if they have no other photo."""
    if not (others := [other for other in their_faces if other.hash != face.hash]):
        return None
    _, embeddings = matcher.tx.faces.embeddings(other.row for other in others)
    covered = len(matcher.tx.faces.covered(other.row for other in others)) / len(others)
    template = Template(template_of(embeddings), 1, consistency(embeddings), covered)
    return matcher.enrolled.claim(probe, face.person, template, matcher.rules.calibration.one_to_one()).passes
