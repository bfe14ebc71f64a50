"""Any sequence of operations agrees with a plain model of what the user said.

That holds three invariants: nothing that the user said is lost, nobody else's face is lost, and a forgotten name is in
no file that we wrote.
"""

import copy
import random
import shutil
from pathlib import Path

import pytest

from faceverify import FaceVerifyError, Gallery
from helpers import edit, is_sound

OLD_GALLERY = Path(__file__).parent.parent / "fixtures/ee49efb/gallery.db"


class World:
    """Three people with four photos each. A photo's stem, such as "1-3", gives its person and outlives every move."""

    def __init__(self, seed, samples, other_model, root):
        self.rng, self.samples, self.other_model, self.root = random.Random(seed), samples, other_model, root
        self.gallery = Gallery(shutil.copy(OLD_GALLERY, root / "0.db") if seed % 2 else root / "0.db")
        self.earlier_people = {person.person: person.photos for person in self.gallery.people()}
        self.folder = root / "photos"
        self.folder.mkdir()
        self.pictures = {
            f"{person}-{number}": samples[sample][number]
            for person, sample in enumerate((0, 1, 3))
            for number in range(4)
        }
        for stem, picture in self.pictures.items():
            picture.save(self.folder / f"{stem}.png")
        self.gallery.index(self.folder)
        self.names, self.named, self.rejected = {}, set(), set()  # person -> name; stems; stems
        self.history, self.erased, self.forgotten_names, self.exports, self.serial = [], set(), [], [], 0

    def fresh(self, word):
        self.serial += 1
        return f"{word}{self.serial:03}"

    def path(self, stem):
        return next(self.folder.glob(f"{stem}*.png"))

    def face(self, stem):
        return self.gallery.faces_in(self.path(stem))[0].face

    def pick(self, stems):
        return self.rng.choice(sorted(stems)) if stems else None

    def step(self, person):
        self.history.append(
            (
                person,
                copy.deepcopy((self.names.get(person), self.of(person, self.named), self.of(person, self.rejected))),
            )
        )

    def of(self, person, stems):
        return {stem for stem in stems if stem[0] == person}

    def name(self):
        if stem := self.pick(self.pictures.keys() - self.named - self.erased):
            self.step(stem[0])
            self.gallery.name_faces([self.face(stem)], self.names.setdefault(stem[0], self.fresh("Name")), force=True)
            self.named.add(stem)
            self.rejected.discard(stem)

    def reject(self):
        if stem := self.pick(self.named):
            self.step(stem[0])
            self.gallery.reject(self.face(stem))
            self.named.remove(stem)
            self.rejected.add(stem)

    def rename(self):
        if person := self.pick(self.names):
            self.step(person)
            self.gallery.rename(self.names[person], new := self.fresh("Name"))
            self.names[person] = new

    def undo(self):
        if not self.history:
            with pytest.raises(FaceVerifyError, match="nothing to undo"):
                self.gallery.undo()
            return
        self.gallery.undo()
        person, (name, named, rejected) = self.history.pop()
        self.names = {other: one for other, one in (self.names | {person: name}).items() if one}
        self.named = self.named - self.of(person, self.named) | named
        self.rejected = self.rejected - self.of(person, self.rejected) | rejected
        self.exports.clear()  # An export would rightly bring back a name that was only undone.

    def forget(self):
        if person := self.pick(self.names):
            listed = {Path(match.photo).name[:3] for match in self.gallery.search(person=self.names[person])}
            assert self.of(person, self.named) <= listed == self.of(person, listed)
            self.gallery.forget(name := self.names.pop(person))
            self.forgotten_names.append(name)
            self.erased |= listed
            self.named -= listed
            self.rejected -= self.of(person, self.rejected)
            self.history = [step for step in self.history if step[0] != person]

    def write_xmp(self):
        assert all(result.written for result in self.gallery.write_xmp() if result.photo.startswith(str(self.root)))
        for stem in self.pictures:
            sidecar = Path(f"{self.path(stem)}.xmp")
            text = sidecar.read_text() if sidecar.exists() else ""
            assert self.names[stem[0]] in text if stem in self.named else "Name0" not in text

    def edit_photo(self):
        edit(self.path(self.pick(self.pictures)))
        self.gallery.index(self.folder)

    def rename_photo(self):
        old = self.path(stem := self.pick(self.pictures))
        new = old.rename(self.folder / f"{stem}{self.fresh('-')}.png")
        if self.rng.random() < 0.5 and Path(f"{old}.xmp").exists():
            Path(f"{old}.xmp").rename(f"{new}.xmp")
        if stem not in self.erased and self.rng.random() < 0.5:  # Renamed and edited, a forgotten face would be new.
            edit(new)
        self.gallery.index(self.folder)

    def move_folder(self):
        self.folder = self.folder.rename(self.root / self.fresh("photos"))
        self.gallery.index(self.folder)

    def migrate(self):
        self.gallery.migrate(self.rng.choice(["vgg16-face", self.other_model]))

    def export(self):
        self.exports.append(self.root / "exports" / self.fresh("export"))
        self.exports[-1].parent.mkdir(exist_ok=True)
        self.gallery.export_to(self.exports[-1])

    def import_older(self):
        if self.exports:
            self.gallery.import_from(self.pick(self.exports))
            self.gallery.index(self.folder)

    def round_trip(self):
        self.export()
        self.gallery.close()
        self.gallery.path.unlink()
        self.gallery = Gallery(self.root / self.fresh("gallery"))
        self.gallery.import_from(self.exports[-1])
        self.history.clear()

    def check(self):
        people = {person.person: person.photos for person in self.gallery.people()}
        assert people == self.earlier_people | {
            name: len(self.of(person, self.named)) for person, name in self.names.items()
        }
        for stem in self.pictures:
            expected = [] if stem in self.erased else [self.names[stem[0]] if stem in self.named else None]
            assert [face.person for face in self.gallery.faces_in(self.path(stem))] == expected, stem
        for stem in self.rejected - self.erased:
            assert str(self.path(stem)) not in [
                match.photo for match in self.gallery.search(person=self.names[stem[0]])
            ]
        ours = b"".join(path.read_bytes() for path in (self.gallery.path, *self.folder.glob("*.xmp")))
        assert not [name for name in self.forgotten_names if name.encode() in ours]


OPERATIONS = {
    **{World.name: 6, World.reject: 2, World.rename: 1, World.undo: 2, World.forget: 0.7, World.write_xmp: 3},
    **{World.edit_photo: 1, World.rename_photo: 2, World.move_folder: 1, World.migrate: 0.5},
    **{World.export: 1, World.import_older: 1.5, World.round_trip: 0.7},
}


def run_sequence(seed, steps, samples, other_model, root):
    world, done = World(seed, samples, other_model, root), []
    for operation in world.rng.choices(list(OPERATIONS), list(OPERATIONS.values()), k=steps):
        done.append(operation.__name__)
        try:
            operation(world)
            world.check()
        except Exception as error:
            error.add_note(f"after {' '.join(done)}")
            raise
    world.gallery.close()
    assert is_sound(world.gallery.path)


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_agree_with_what_the_user_said(seed, samples, other_model, tmp_path):
    run_sequence(seed, 50, samples, other_model, tmp_path)
