"""Feed damaged copies of our own files to every reader. docs/formats.md has the results.

A reader may succeed or raise FaceVerifyError. Anything else, a stall, or "same" for a stranger is a fault.
"""

import io
import random
import shutil
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import faceverify
from common import options
from faceverify.evaluation.protocols import from_list
from faceverify.media.samples import sample_people
from faceverify.models.model import SHIPPED_MODEL

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import encoded, is_sound, tinted, with_orientation

LONGEST_SECONDS = 5


def damaged(content):
    content = bytearray(content)
    for _ in range(random.choice((1, 1, 2, 8))):
        # Headers decide the most, so half of the damage lands near the start.
        start = random.randrange(min(len(content), random.choice((200, 10**9))) or 1)
        length = random.choice((1, 1, 4, 64))
        match random.randrange(6):
            case 0:
                del content[start:]
            case 1:
                del content[start : start + length]
            case 2:
                content[start:start] = random.randbytes(length)
            case 3:
                content[start : start + length] = random.choice((b"\0", b"\xff", b"9", b'"', b"-")) * length
            case _:
                content[start : start + length] = random.randbytes(length)
    return bytes(content)


def readers(scratch, heic):
    people = sample_people()
    portrait, stranger = tinted(people[5][0]), people[13][0]
    photos = [
        encoded(portrait, kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
    ]
    photos += [
        with_orientation(portrait, 6),
        encoded(portrait, "JPEG", progressive=True),
        *([heic.read_bytes()] if heic else []),
    ]
    portrait.save(scratch / "a.png"), stranger.save(scratch / "b.png")
    model = shutil.copytree(SHIPPED_MODEL, scratch / "model")
    with faceverify.Gallery(scratch / "source.db") as gallery:
        gallery.enroll("Ada", people[5][:2])
        gallery.index(scratch)
        gallery.export_to(scratch / "good.zip")

    def photo():
        return faceverify.verify(damaged(random.choice(photos)), stranger)

    def pair_list():
        lists = (b"Title\r\na;b;same\r\n" + b'"a.png";b.png;0\r\n' * 4, b"10\t300\nAda\t1\t2\nAda\t1\tBob\t2\n")
        (scratch / "list.csv").write_bytes(damaged(random.choice(lists)))
        from_list(scratch / "list.csv", None)

    def card():
        (model / "card.json").write_bytes(damaged((SHIPPED_MODEL / "card.json").read_bytes()))
        return faceverify.verify(portrait, stranger, model=model)

    def export():
        # Damage inside a well-formed archive gets past its checksums.
        with zipfile.ZipFile(scratch / "good.zip") as good, zipfile.ZipFile(file := io.BytesIO(), "w") as bad:
            victim = random.choice([*good.namelist(), None, None])
            for name in good.namelist():
                bad.writestr(name, damaged(good.read(name)) if name == victim else good.read(name))
        (scratch / "bad.zip").write_bytes(file.getvalue() if victim else damaged((scratch / "good.zip").read_bytes()))
        (scratch / "target.db").unlink(missing_ok=True)
        with faceverify.Gallery(scratch / "target.db") as gallery:
            gallery.import_from(scratch / "bad.zip")
            assert is_sound(gallery.path)
            return gallery.identify(stranger).faces[0].person

    return [photo] * 5 + [pair_list] * 2 + [card] + [export] * 2


if __name__ == "__main__":
    given, tally, slowest = options(__doc__, optional="heic", copies=10_000, seed=0), Counter(), 0
    random.seed(given.seed)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        turns = readers(Path(name), given.heic)
        for number in range(given.copies):
            reader, started = turns[number % len(turns)], time.perf_counter()
            try:
                outcome = "FAULT: same" if reader() else "read"
            except faceverify.FaceVerifyError:
                outcome = "refused"
            except Exception as error:
                outcome = f"FAULT: {error!r:.100}"
            slowest = max(slowest, seconds := time.perf_counter() - started)
            tally[reader.__name__, "FAULT: stalled" if seconds > LONGEST_SECONDS else outcome] += 1
    print(
        *(f"{kind}, {outcome}: {count}" for (kind, outcome), count in sorted(tally.items())),
        f"slowest: {slowest:.2f} s",
        sep="\n",
    )
    sys.exit(any("FAULT" in outcome for _, outcome in tally))
