"""NUAA's frames, in the order in which they were filmed."""

from collections import defaultdict


def takes(folder):
    """By person, a list of frames for each unbroken take. `folder` is ClientRaw or ImposterRaw."""
    by_take, by_person = defaultdict(list), defaultdict(list)
    for path in sorted(folder.glob("*/*.jpg"), key=lambda path: [*map(int, path.stem.split("_"))]):
        by_take[path.parent.name, path.stem.rpartition("_")[0]].append(path)
    for (person, _), frames in by_take.items():
        by_person[person].append(frames)
    return by_person
