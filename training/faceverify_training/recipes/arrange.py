"""Link the photos of CelebA, Families in the Wild and VGGFace2 into one folder a person, under `people`.

Run it in the folder that data/README.md describes. The people kept for reporting go to folders ending in `-report`.
FairFace has no identities. Its photos are linked under names that give age, sex and origin as UTKFace's do.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

# Model-labelled as a mix of several people, one of whom is also 4994. Both are among those set aside, where
# their pairs would count as false accepts and decide the strictest thresholds.
_MIXED_UP = "4977"
_VGGFACE2_REPORTED = range(3, 79, 3)
_UTKFACE_ORIGINS = {"White": 0, "Black": 1, "East Asian": 2, "Southeast Asian": 2, "Indian": 3}  # 4 is any other

Placed = Iterator[tuple[str, str, Path]]  # the set, the person and the photo


def celeba() -> Placed:
    person_of = dict(re.findall(r"(\d{6})\.jpg\s+(\d+)", Path("identity_CelebA.txt").read_text()))
    for photo in Path("img_align_celeba").glob("*.jpg"):
        if person_of.get(photo.stem, _MIXED_UP) != _MIXED_UP:
            yield "celeba", person_of[photo.stem], photo


def families() -> Placed:
    for photo in Path("FIW").glob("F*/MID*/*.jpg"):
        family, member = photo.parts[1:3]
        yield "fiw-report" if family.endswith("0") else "fiw", f"{family}_{member}", photo


def vggface2() -> Placed:
    for photo in Path("VGGFace2").glob("*/n*/*.jpg"):
        person = photo.parent.name
        yield "vgg-report" if int(person[1:]) in _VGGFACE2_REPORTED else "vgg", person, photo


def fairface() -> Iterator[tuple[Path, Path]]:
    """Each photo's link, and the photo. An age is the middle of its band."""
    with Path("fairface/fairface_label_train.csv").open(newline="") as labels:
        for row in csv.DictReader(labels):
            if (photo := Path("fairface", row["file"])).exists():
                ages = [int(age) for age in re.findall(r"\d+", row["age"])]
                traits = sum(ages) // len(ages), int(row["gender"] == "Female"), _UTKFACE_ORIGINS.get(row["race"], 4)
                yield Path("people/fairface", "{}_{}_{}_{:0>15}.jpg".format(*traits, photo.stem)), photo


if __name__ == "__main__":
    labelled = (*celeba(), *families(), *vggface2())
    links = [(Path("people", name, person, photo.name), photo) for name, person, photo in labelled]
    for link, photo in (*links, *fairface()):
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(photo.absolute())
