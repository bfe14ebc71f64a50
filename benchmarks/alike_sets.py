"""The sets of people who look alike: before one camera, and in a family's album. data/README.md has their sources."""

import pickle
import shutil
from collections import defaultdict
from pathlib import Path

from PIL import Image

from faceverify import EmbeddedFaces, Gallery

_INTACT_ORL_BYTES = 10_318
_LEAST_ALBUM_FACES = 15
_FACE_SIDE, _FACE_STEP = 160, 240


def nuaa(folder):
    """Every fourth live frame, since neighbouring frames are nearly one picture."""
    return [(path.parent.name, path) for path in sorted(folder.glob("*/*.jpg"))[::4]]


def orl(folder):
    return [
        (path.parent.name, path) for path in sorted(folder.glob("s*/*.pgm")) if path.stat().st_size == _INTACT_ORL_BYTES
    ]


def yale(folder, tuning=False):
    photos = sorted(path for path in folder.glob("yaleB*/*.pgm") if "Ambient" not in path.name)
    return [(path.parent.name, path) for path in photos if int(path.parent.name[-2:]) % 2 == tuning]


def fgnet(folder, tuning=False):
    """Children under 13. The photos of each were taken years apart."""
    photos = sorted(folder.glob("*.JPG"))
    return [(path.name[:3], path) for path in photos if int(path.name[:3]) % 2 == tuning and int(path.name[4:6]) < 13]


def analysed(pipeline, name, labelled, cache):
    """By person, the usable central face of each photo. Empty `cache` when the photos or the detector change."""
    if not (path := cache / f"{name}-{pipeline.model.fingerprint}.pickle").exists():
        found = defaultdict(list)
        for (person, _), analysis in zip(
            labelled, pipeline.analyse_each([photo for _, photo in labelled], "center"), strict=True
        ):
            if isinstance(analysis, EmbeddedFaces) and not analysis.subject_code:
                found[person].append(analysis)
        path.write_bytes(pickle.dumps(dict(found)))
    return pickle.loads(path.read_bytes())


class Album:
    """One family of Families in the Wild. The faces that were cut from one photo are pasted side by side again."""

    def __init__(self, family, cache):
        self.name, self.folder = family.name, cache / "albums" / family.name
        self.crops_of = defaultdict(list)
        for crop in sorted(family.glob("MID*/*.jpg")):
            self.crops_of[crop.name.split("_")[0]].append(crop)

    def __len__(self):
        return sum(map(len, self.crops_of.values()))

    def person_at(self, photo, box):
        return self.crops_of[Path(photo).stem][int((box[0] + box[2]) / 2 // _FACE_STEP)].parent.name

    def photos(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, crops in self.crops_of.items():
            if not (path := self.folder / f"{name}.png").exists():
                picture, margin = (
                    Image.new("RGB", (_FACE_STEP * len(crops), _FACE_STEP), "grey"),
                    (_FACE_STEP - _FACE_SIDE) // 2,
                )
                for place, crop in enumerate(crops):
                    picture.paste(Image.open(crop).resize((_FACE_SIDE,) * 2), (place * _FACE_STEP + margin, margin))
                picture.save(path, compress_level=1)
        return sorted(self.folder.glob("*.png"))

    def faces(self, pipeline):
        """Each photo, analysed."""
        if not (path := self.folder.with_name(f"{self.name}-{pipeline.model.fingerprint}.pickle")).exists():
            path.write_bytes(pickle.dumps(pipeline.analyse_batch(self.photos())))
        return pickle.loads(path.read_bytes())

    def gallery(self, pipeline, path):
        """A new gallery in which the album is indexed, and nothing is named."""
        if not (indexed := self.folder.with_name(f"{self.name}-{pipeline.model.fingerprint}.db")).exists():
            self.photos()
            with Gallery(path, pipeline=pipeline) as gallery:
                gallery.index(self.folder)
            shutil.move(path, indexed)
        return Gallery(shutil.copy(indexed, path), pipeline=pipeline)


def albums(folder, cache, tuning=False):
    """The families whose number ends in 0 are for reporting. The shipped network was trained on the others."""
    families = [family for family in sorted(folder.glob("F*")) if family.name.endswith("0") != tuning]
    return [album for family in families if len(album := Album(family, cache)) >= _LEAST_ALBUM_FACES]
