"""Link CelebA's numbered photos into one folder a person.

Usage: python arrange_celeba.py identity_CelebA.txt OUT PHOTOS...

Where several PHOTOS folders hold the same number, the first wins, so list the best copy first.
"""

import re
import sys
from pathlib import Path

# Model-labelled as a mix of several people, one of whom is also 4994. Both are among those set aside, where
# their pairs would count as false accepts and decide the strictest thresholds.
MIXED_UP = "4977"


def arrange(identities: Path, out: Path, folders: list[Path]) -> None:
    person_of = dict(re.findall(r"(\d{6})\.jpg\s+(\d+)", identities.read_text()))
    for folder in folders:
        for photo in sorted(folder.rglob("*.jpg")):
            number = photo.stem[-6:]
            if (person := person_of.pop(number, None)) not in (None, MIXED_UP):
                (out / person).mkdir(parents=True, exist_ok=True)
                (out / person / f"{number}.jpg").unlink(missing_ok=True)
                (out / person / f"{number}.jpg").symlink_to(photo.absolute())


if __name__ == "__main__":
    arrange(Path(sys.argv[1]), Path(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
