"""The indexed faces that show the person in a probe, who need not have a name."""

import numpy as np

from faceverify.gallery.matching import appearances
from faceverify.gallery.matching.appearances import Appearance, Probe
from faceverify.gallery.matching.matcher import Answer, Matcher


def faces_like(matcher: Matcher, probe: Probe, person: int | None) -> dict[int, tuple[float, float]]:
    """The indexed faces that show the probe's person, each with its group's score and threshold.

    `person` is whom the probe was identified as, if anyone. The search starts from the probe's own group, or else its
    best match. Any other group that passes counts too, unless it is known to be someone else. A person's named faces
    count as a group.
    """
    tx, indexed = matcher.tx, probe.indexed.row if probe.indexed else None
    near = tx.faces.by_id(tx.index.above(probe.appearance.embedding, matcher.reach)[0]).values()
    groups = dict.fromkeys(matcher.appearances_of([face.row for face in near if not face.confirmed]).values())
    named = appearances.of_named(tx, [face for face in near if face.confirmed])
    scores = {group: float(group.embedding @ probe.appearance.embedding) for group in (*groups, *named)}
    likely = [group for group in scores if scores[group] >= matcher.between_faces.score or indexed in group.members]
    likely.sort(key=lambda group: (indexed not in group.members, -scores[group]))
    guesses = matcher.of_appearances(likely, matcher.library) if matcher.enrolled.people else [Answer()] * len(likely)

    found, known, taken = dict[int, tuple[float, float]](), probe.appearance, list[Appearance]()
    for group, guess in zip(likely, guesses, strict=True):
        whose, needed = named.get(group) or guess.person, _needed(matcher, known, group, person)
        excluded = (person and whose not in (None, person)) or person in group.ruled_out or whose in known.ruled_out
        passes = scores[group] >= needed and not excluded
        if indexed in group.members or (passes and not _are_apart(matcher, known, group)):
            found |= dict.fromkeys(group.members, (scores[group], min(needed, scores[group])))
            taken.append(group)
            person, known = person or whose, appearances.together([probe.appearance], taken)
    return found


def _needed(matcher: Matcher, probe: Appearance, group: Appearance, person: int | None) -> float:
    rules, threshold = matcher.rules, matcher.between_faces
    needed = threshold.score + rules.covered_rise(threshold, probe.covered * group.covered)
    across = [
        min(np.inf if other.often else rules.clear, float(other.embedding @ opposite.embedding))
        for side, opposite in ((probe, group), (group, probe))
        for other in side.companions
        if not (person and other.person == person)
    ]
    return rules.against_others(needed, np.array(across)) if across else needed + matcher.library_rise


def _are_apart(matcher: Matcher, one: Appearance, other: Appearance) -> bool:
    """Whether the user split the two, or they are seen side by side.

    One clear match may be a collage, and is allowed.
    """
    tx, (fewer, more) = matcher.tx, sorted((set(one.members), set(other.members)), key=len)
    if not fewer:
        return False
    together = {
        face.hash for faces in appearances.beside(tx, list(fewer)).values() for face in faces if face.row in more
    }
    if together and (len(fewer) > 1 or one.embedding @ other.embedding < matcher.rules.clear):
        return True
    return appearances.are_split(tx, fewer, more)
