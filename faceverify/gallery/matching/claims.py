"""Evidence against a claim that a face is a given person, even where the score is high enough."""

import itertools
from collections.abc import Sequence

from faceverify.gallery.matching import appearances
from faceverify.gallery.matching.appearances import Appearance, Probe
from faceverify.gallery.matching.matcher import Answer, Matcher
from faceverify.gallery.matching.thresholds import Fit

_RIVALS_EACH_SIDE = 128  # so that checking a claim costs the same in a gallery of any size


def denies(matcher: Matcher, probe: Probe, fit: Fit) -> bool:
    """Whether the user or the photo says that the face is not the claimed person's."""
    named = any(face.confirmed == fit.person for face in probe.stored)
    return not named and (fit.person in probe.appearance.ruled_out or matcher.enrolled.is_beside(probe.appearance, fit))


def is_surely_not(matcher: Matcher, probe: Probe, answer: Answer, person: int) -> bool:
    """Whether the user said that the face is not this person's, or its score is low enough for "different".

    Standing beside the person is no proof, since the photo may hold a mirror.
    """
    if answer.person == person or any(face.person == person for face in probe.stored):
        return False
    if answer.confirmed:
        return True
    fit = matcher.enrolled.fit(probe.appearance, person)
    different_below = matcher.rules.calibration.rejection(probe.face.quality * fit.template.quality)
    return person in probe.appearance.ruled_out or (not probe.face.code and fit.score < different_below)


def contender(matcher: Matcher, probe: Probe, claim: Fit) -> Fit | None:
    """Another enrolled person whom the face fits about as well as the claimed one, if there is any.

    Where the two may be one person with two accounts, the claim settles it, unless the other leads by far.
    """
    if any(face.confirmed == claim.person for face in probe.stored):
        return None
    if probe.stored and (known := matcher.of_probes([probe])[0].named) and known.person != claim.person:
        rivals = [known]
    else:
        around = matcher.tx.people.around(claim.person, _RIVALS_EACH_SIDE)
        people, templates = matcher.tx.people.templates(set(around) - {claim.person})
        close = templates.reshape(-1, len(claim.embedding)) @ claim.embedding >= matcher.enrolled.least
        fits = (matcher.enrolled.fit(probe.appearance, person) for person in people[close].tolist())
        rivals = [
            fit for fit in fits if not matcher.leads(claim, fit) and fit.passes and not denies(matcher, probe, fit)
        ]
    for rival in sorted(rivals, key=lambda fit: -fit.score):
        if rival.score - claim.score > 2 * matcher.rules.margin or not _may_be_one(matcher, claim, rival):
            return rival
    return None


def _may_be_one(matcher: Matcher, one: Fit, other: Fit) -> bool:
    """Whether two enrolled people match clearly, and no photo, rejection or split shows them to be two."""
    tx, both = matcher.tx, {one.person, other.person}
    if one.template.embedding @ other.template.embedding < matcher.rules.clear:
        return False
    if any(companion.person == other.person for companion in appearances.beside_person(tx, one.person)):
        return False
    if any(
        face.person in both for person in both for face in tx.faces.by_id(tx.labels.rejected_faces(person)).values()
    ):
        return False
    return not appearances.are_split(tx, *([face.row for face in tx.faces.of_person(person)] for person in both))


def rivals(matcher: Matcher, some: Sequence[Appearance], person: int | None) -> list[Fit | None]:
    """For each appearance, another person whom it matches better than this one, or None.

    Someone who is seen beside the appearance cannot be it, and so is no rival.
    """

    def is_rival(appearance: Appearance, fit: Fit) -> bool:
        return fit.passes and not any(
            matcher.enrolled.is_them(other, fit) and not matcher.rules.is_mirror(other.embedding, appearance.embedding)
            for other in appearance.companions
        )

    found = []
    for appearance, nearest in zip(some, matcher.enrolled.nearest(some, 2), strict=True):
        better = itertools.takewhile(lambda fit: fit.person != person, nearest)
        found.append(next((fit for fit in better if is_rival(appearance, fit)), None))
    return found


def second_in_a_photo(matcher: Matcher, face_ids: Sequence[int], person: int) -> int | None:
    """One of these faces that would put the person twice in one photo, if there is any.

    A mirror image is allowed, and so is a clear match in a few photos, which may be collages.
    """
    given = set(face_ids)
    pairs = [
        (face_id, other)
        for face_id, others in appearances.beside(matcher.tx, face_ids).items()
        for other in others
        if other.confirmed == person or other.row in given
    ]
    embeddings = appearances.embeddings_of(
        matcher.tx, {one for face_id, other in pairs for one in (face_id, other.row)}
    )
    apart = [pair for pair in pairs if not matcher.rules.is_mirror(embeddings[pair[0]], embeddings[pair[1].row])]
    often = appearances.is_often(len({other.hash for _, other in apart}), len(given))
    unclear = (one for one, other in apart if often or embeddings[one] @ embeddings[other.row] < matcher.rules.clear)
    return next(unclear, None)
