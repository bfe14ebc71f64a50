"""Any order of changes, file edits and undos agrees with a plain model of what the user said.

Three things hold throughout: undo restores the earlier state exactly, no name moves to another face, and the forgotten
leave no bytes. Two connections take turns. Set FACEVERIFY_SEQUENCE_STEPS for a longer run.
"""

import itertools
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from PIL import ImageEnhance, ImageOps, PngImagePlugin

from faceverify import FaceVerifyError, Gallery, Pipeline
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import Address
from helpers import delete_gallery, exported, is_sound, stored_bytes, tagged

STEPS = int(os.environ.get("FACEVERIFY_SEQUENCE_STEPS", "400"))
SAMPLES = {"a": 5, "b": 13, "c": 10, "u": 0, "v": 1, "w": 2, "x": 3, "y": 4, "z": 7}
# A picture's name, such as "b2", outlives every move and edit of its file.
LIBRARY, PORTRAITS = ([f"{who}{number}" for who in "abc" for number in some] for some in ("012", "034"))
SPARE = [f"{who}0" for who in "uvwxyz"]
ALSO_ENROLLED = set(LIBRARY) & set(PORTRAITS)
EDITS = [lambda image: image, ImageOps.mirror, lambda image: ImageEnhance.Brightness(image).enhance(1.4)]

ANY = st.integers(0, 999)
SOME_PORTRAITS = st.lists(st.sampled_from(PORTRAITS), min_size=1, max_size=3, unique=True)


class Someone(NamedTuple):
    name: str
    id: str | None = None
    metadata: object = None
    enrolled: frozenset = frozenset()


@dataclass
class Earlier:
    """How things were before a step. What has been changed since by something that is no step is `disturbed`."""

    said: dict
    absorbed: dict
    export: dict | None
    disturbed: set = field(default_factory=set)


def key_of(name):
    """All the names of one person begin with their key, as in "Person007-012"."""
    return name and name[:9]


def pick(number, options):
    return sorted(options)[number % len(options)]


class Sequences(RuleBasedStateMachine):
    """`said` has each person by their key, each picture's person by its name, and whether the folder is "indexed"."""

    def __init__(self, world):
        super().__init__()
        self.world, self.serial, self.root = world, itertools.count(1), world.root / "run"
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(world.root / "start", self.root)
        self.folder = self.root / "photos"
        self.paths = {picture: self.folder / f"{picture}.png" for picture in LIBRARY}
        self.open(world.address or self.root / "home/gallery.db")
        if world.address:
            delete_gallery(world.address)
            self.gallery.index(self.folder)
        self.faces, self.located = {}, None
        self.said = {"indexed": True} | dict.fromkeys(LIBRARY)
        self.history = {}  # by the step's number
        self.absorbed = {}  # by key, the keys of those who were merged in
        self.ever = {picture: {None} for picture in LIBRARY + SPARE}  # whom the user ever took it for
        self.names, self.forgotten, self.erased, self.tags = set(), set(), set(), {}
        self.enrolments, self.exports, self.spare = [], [], list(SPARE)

    def open(self, path):
        self.connections = [Gallery(path, workers=1), Gallery(path, workers=1)]

    def teardown(self):
        for connection in self.connections:
            connection.close()
        assert is_sound(self.gallery.path)

    @property
    def gallery(self):
        return self.connections[0]

    @property
    def people(self):
        return {key for key in self.said if key.startswith("Person")}

    @property
    def visible(self):
        return self.paths.keys() & self.faces.keys() if self.said["indexed"] else set()

    @property
    def named(self):
        return {picture for picture in self.visible if self.said[picture]}

    def new_name(self, key=None):
        self.names.add(name := f"{key or f'Person{next(self.serial):03}'}-{next(self.serial):03}")
        return name

    def someone(self, number):
        """The key of an enrolled person, or of a new one."""
        if (key := pick(number, self.people | {""})) == "":
            key = key_of(name := self.new_name())
            self.said[key] = Someone(name)
        return key

    def give(self, pictures, key):
        for picture in pictures:
            self.ever.setdefault(picture, {None}).add(key)

    # Comparing

    def observed(self):
        seen = {"indexed": str(self.folder) in [folder.folder for folder in self.gallery.folders()]}
        for person in self.gallery.people():
            enrolled = [Path(face.photo).stem for face in self.gallery.faces_of(person.person) if face.enrolled]
            assert key_of(person.person) not in seen and len(set(enrolled)) == len(enrolled)
            seen[key_of(person.person)] = Someone(person.person, person.id, person.metadata, frozenset(enrolled))
        # Finding each file's face takes most of a step's time, so it waits for a change in the files or the counts.
        files = sorted((path, path.stat().st_ctime_ns) for path in self.folder.glob("*.png"))
        now = files, self.gallery.info().faces, self.gallery.info().photos, len(self.erased), len(self.exports)
        if seen["indexed"] and self.located != now:
            self.located = now
            found = {picture: self.gallery.faces_in(path) for picture, path in self.paths.items()}
            self.faces = {picture: face.face for picture, faces in found.items() for face in faces}
            assert (
                self.paths.keys() - self.faces.keys() - ALSO_ENROLLED == self.paths.keys() & self.erased - ALSO_ENROLLED
            )
        owners = {face.face: key_of(face.person) for face in self.gallery.faces(self.faces.values())}
        return seen | {picture: owners.get(self.faces.get(picture)) for picture in self.paths}

    def agree(self, unsure=()):
        """The model predicts all but the `unsure` entries, which it learns. Gives the entries that it learned."""
        seen = self.observed()
        learned = {key for key in seen.keys() | self.said.keys() if seen.get(key) != self.said.get(key)}
        assert {key: (self.said.get(key), seen.get(key)) for key in learned - set(unsure)} == {}
        self.said = seen
        return learned

    def what_is_exported(self):
        tables = exported(self.gallery, self.root / "state.zip")
        return {name: tables[f"{name}.jsonl"] for name in ("people", "folders", "faces", "forgotten")}

    def before(self):
        return Earlier(dict(self.said), dict(self.absorbed), self.what_is_exported())

    def stepped(self, earlier):
        """An indexed face may follow its enrolled duplicate, which the model leaves to `ever`."""
        self.agree(ALSO_ENROLLED)
        if (step := self.gallery.last_step()) and step.step > max(self.history, default=0):
            self.history[step.step] = earlier
        else:
            assert self.said == earlier.said, "a change was no step"

    def disturb(self, *keys):
        """With the faces that those people had, and the people who had those faces."""
        states = [self.said, *(earlier.said for earlier in self.history.values())]
        keys, count = set(keys), -1
        while count < len(keys):
            count = len(keys)
            keys.update(*({key, *merged} for key, merged in self.absorbed.items() if keys & {key, *merged}))
            owners = [{key, said[key]} for said in states for key in said if isinstance(said[key], str)]
            keys.update(*(pair for pair in owners if pair & keys))
        for earlier in self.history.values():
            earlier.disturbed |= keys
            earlier.export = None

    @invariant()
    def no_name_is_on_another_face(self):
        self.world.steps += 1
        self.connections.reverse()
        self.agree()
        for picture in self.paths:
            assert self.said[picture] in self.ever[picture], picture
        for key in self.people:
            assert all(key in self.ever[picture] for picture in self.said[key].enrolled), key

    @invariant()
    def the_forgotten_have_left_no_bytes(self):
        names = [name for name in self.names if key_of(name) in self.forgotten]
        stored = stored_bytes(self.gallery.path) if names else b""
        written = set(itertools.chain(*self.in_sidecars().values())) - set(self.tags.values())
        assert not [name for name in names if name in written or name_digest(name) in stored]
        assert not [key for key in self.forgotten if key[1:].encode() in stored]

    def in_sidecars(self):
        return {path: re.findall(r"Person\d+-\d+", path.read_text()) for path in self.folder.glob("*.xmp")}

    # Enrolling

    def enrolled(self, key, pictures, replace=False):
        kept = frozenset() if replace else self.said[key].enrolled
        self.said[key] = self.said[key]._replace(enrolled=kept | set(pictures))
        self.give(pictures, key)

    @rule(who=ANY, pictures=SOME_PORTRAITS, replace=st.booleans(), with_metadata=st.booleans())
    def enroll(self, who, pictures, replace, with_metadata):
        earlier, key = self.before(), self.someone(who)
        if metadata := self.new_name(key) if with_metadata else None:
            self.said[key] = self.said[key]._replace(metadata=metadata)
        photos = [self.world.portraits[picture] for picture in pictures]
        results = self.gallery.enroll(self.said[key].name, photos, metadata=metadata, replace=replace, force=True)
        self.enrolled(key, pictures, replace)
        self.stepped(earlier)
        self.enrolments.append((results, earlier, self.gallery.last_step()))

    @rule(who=ANY, other=ANY, pictures=SOME_PORTRAITS)
    def enroll_folders(self, who, other, pictures):
        earlier, folder = self.before(), self.root / f"people{next(self.serial)}"
        for number, picture in zip((who, other), pictures, strict=False):
            (theirs := folder / self.said[key := self.someone(number)].name).mkdir(parents=True, exist_ok=True)
            shutil.copy(self.world.portraits[picture].path, theirs)
            self.enrolled(key, [picture])
        results = self.gallery.enroll_folders(folder, force=True)
        self.stepped(earlier)
        self.enrolments.append((results, earlier, self.gallery.last_step()))

    @precondition(lambda self: self.enrolments)
    @rule(which=ANY)
    def unenroll(self, which):
        results, earlier, step = self.enrolments.pop(-1 - which % len(self.enrolments))
        stored = self.gallery.faces(result.face for result in results if result.code is None)
        is_latest = stored and step == self.gallery.last_step() and earlier.export is not None
        before = dict(self.said)
        try:
            assert self.gallery.unenroll(results) == len(stored)
        except FaceVerifyError as error:
            assert error.code == "stale" and not is_latest
            return
        if is_latest:
            return self.went_back_to(self.history.pop(step.step))
        keys = {key_of(one.person) for one in (*stored, *results)}
        self.agree(keys | ALSO_ENROLLED)
        for key in keys & before.keys():
            taken = {Path(face.photo).stem for face in stored if key_of(face.person) == key}
            assert before[key].enrolled - taken <= self.said.get(key, Someone("")).enrolled
        self.disturb(*keys, *ALSO_ENROLLED)

    # Correcting

    @precondition(lambda self: self.visible)
    @rule(which=ANY, who=ANY)
    def name_face(self, which, who):
        earlier, key, picture = self.before(), self.someone(who), pick(which, self.visible)
        self.gallery.name_faces([self.faces[picture]], self.said[key].name, force=True)
        self.gave_name([picture], key, earlier)

    def gave_name(self, pictures, key, earlier):
        self.said |= dict.fromkeys(pictures, key)
        self.give(pictures, key)
        self.follow_duplicates(pictures)
        self.stepped(earlier)

    def follow_duplicates(self, pictures):
        """What is said of an indexed face also holds for its enrolled duplicate, and for nothing else."""
        if duplicates := ALSO_ENROLLED.intersection(pictures):
            seen = self.observed()
            for key in self.people:
                assert seen[key].enrolled - duplicates == self.said[key].enrolled - duplicates
                self.said[key] = seen[key]

    @precondition(lambda self: self.named)
    @rule(which=ANY, how=st.sampled_from(["reject", "remove_faces"]))
    def take_name_off(self, which, how):
        earlier, picture = self.before(), pick(which, self.named)
        getattr(self.gallery, how)(self.faces[picture])
        self.said[picture] = None
        self.follow_duplicates([picture])
        self.stepped(earlier)

    @precondition(lambda self: any(self.said[key].enrolled for key in self.people))
    @rule(who=ANY, which=ANY, how=st.sampled_from(["reject", "remove_faces"]))
    def remove_enrolled(self, who, which, how):
        earlier, key = self.before(), pick(who, {key for key in self.people if self.said[key].enrolled})
        faces = {Path(one.photo).stem: one for one in self.gallery.faces_of(self.said[key].name) if one.enrolled}
        getattr(self.gallery, how)(faces[picture := pick(which, faces)].face)
        self.said[key] = self.said[key]._replace(enrolled=self.said[key].enrolled - {picture})
        self.stepped(earlier)

    @precondition(lambda self: self.visible)
    @rule(which=ANY, who=ANY, how=st.sampled_from(["name", "split", "reject", "ignore", "restore"]))
    def review_group(self, which, who, how):
        if not (groups := self.gallery.groups(ignored=how == "restore")):
            return
        earlier, group = self.before(), groups[which % len(groups)]
        if how == "name":
            self.gallery.name_group(group.group, self.said[key := self.someone(who)].name, force=True)
            return self.gave_name([one for one, face in self.faces.items() if face in group.faces], key, earlier)
        if how == "split":
            self.gallery.split_group(group.group, group.faces[:1])
        elif how == "reject":
            self.gallery.reject(group.faces[0])
        else:
            getattr(self.gallery, f"{how}_groups")(group.group)
        self.stepped(earlier)

    @precondition(lambda self: self.people)
    @rule(who=ANY, what=st.sampled_from(["name", "id", "metadata"]))
    def change_person(self, who, what):
        earlier, value = self.before(), self.new_name(key := pick(who, self.people))
        if what == "name":
            self.gallery.rename(self.said[key].name, value)
        else:
            self.gallery.update(self.said[key].name, **{"new_id" if what == "id" else what: value})
        self.said[key] = self.said[key]._replace(**{what: value})
        self.stepped(earlier)

    @precondition(lambda self: len(self.people) > 1)
    @rule(who=ANY, other=ANY)
    def merge(self, who, other):
        earlier, key = self.before(), pick(who, self.people)
        into = pick(other, self.people - {key})
        gone, kept = self.said.pop(key), self.said[into]
        self.gallery.merge(gone.name, kept.name, force=True)
        self.said[into] = Someone(
            kept.name, kept.id or gone.id, kept.metadata or gone.metadata, kept.enrolled | gone.enrolled
        )
        self.said |= {picture: into for picture in self.paths if self.said[picture] == key}
        self.give([picture for picture, keys in self.ever.items() if key in keys], into)
        self.absorbed[into] = frozenset({key, *self.absorbed.get(into, ()), *self.absorbed.get(key, ())})
        self.stepped(earlier)

    @precondition(lambda self: self.said["indexed"])
    @rule()
    def remove_folder(self):
        earlier = self.before()
        self.gallery.remove_folder(self.folder)
        self.said["indexed"] = False
        self.stepped(earlier)

    # Undoing

    @rule(times=st.integers(1, 4))
    def undo(self, times):
        for _ in range(times):
            if self.gallery.last_step() is None:
                with pytest.raises(FaceVerifyError, match="nothing to undo"):
                    self.gallery.undo()
                step = min(self.history, default=None)
            else:
                step = self.gallery.undo().step
            if step is not None:
                earlier = self.history[step]
                self.history = {number: one for number, one in self.history.items() if number < step}
                self.went_back_to(earlier)

    def went_back_to(self, earlier):
        if "indexed" in earlier.disturbed and self.gallery.folders():
            self.gallery.index(self.folder, *(one.folder for one in self.gallery.folders()), prune=True)
        kept = {key: value for key, value in self.said.items() if key in earlier.disturbed}
        self.said = {key: value for key, value in earlier.said.items() if key not in earlier.disturbed} | kept
        self.absorbed = earlier.absorbed
        self.agree(earlier.disturbed)
        assert earlier.export in (None, self.what_is_exported())

    # Forgetting

    @precondition(lambda self: self.people)
    @rule(who=ANY)
    def forget(self, who):
        name, written = self.said[key := pick(who, self.people)].name, self.in_sidecars()
        plan = self.gallery.forget(name, dry_run=True)
        going = {picture for picture, face in self.faces.items() if face in [one.face for one in plan.faces]}
        assert {one for one in self.paths if self.said[one] == key} - ALSO_ENROLLED <= going
        assert {key_of(face.person) for face in plan.faces if not face.disputed} <= {key, None}
        assert self.connections[1].forget(name, shown=plan) == len(plan.faces)
        self.disturb(key, *going, *ALSO_ENROLLED)
        self.forgotten |= {key, *self.absorbed.get(key, ())}
        self.erased |= going
        self.said = {one: None if one in going else value for one, value in self.said.items() if one != key}
        self.agree(ALSO_ENROLLED)
        for sidecar, names in self.in_sidecars().items():
            assert {name for name in written[sidecar] if key_of(name) in self.people} <= set(names)

    @precondition(lambda self: len(self.people) > 1)
    @rule(who=ANY, other=ANY)
    def forget_after_a_merge_elsewhere(self, who, other):
        into = pick(other, self.people - {pick(who, self.people)})
        plan = self.connections[1].forget(self.said[into].name, dry_run=True)
        self.merge(who, other)
        with pytest.raises(FaceVerifyError) as refusal:
            self.connections[1].forget(plan.person, shown=plan)
        assert refusal.value.code == "stale"

    @precondition(lambda self: self.said["indexed"] and self.erased & self.paths.keys())
    @rule(which=ANY)
    def restore(self, which):
        self.gallery.index(self.folder, restore=self.paths[picture := pick(which, self.erased & self.paths.keys())])
        self.erased.remove(picture)
        self.agree(ALSO_ENROLLED | {picture, key_of(self.tags.get(picture))} if picture in self.tags else ALSO_ENROLLED)
        if key := key_of(self.tags.get(picture)):  # The other program's tag is still there, and names them anew.
            self.forgotten.discard(key)
            self.names = {name for name in self.names if key_of(name) != key}
        self.disturb(picture, key, *ALSO_ENROLLED)

    # Files

    def index(self, **options):
        self.gallery.index(self.folder, **options)
        self.said["indexed"] = True
        self.disturb("indexed", *self.agree(ALSO_ENROLLED))

    @rule(again=st.sampled_from([False, False, False, True]))
    def index_folder(self, again):
        self.index(again=again)

    def save(self, picture, edit):
        (note := PngImagePlugin.PngInfo()).add_text("Comment", str(next(self.serial)))
        edit(self.world.images[picture]).save(self.paths[picture], pnginfo=note)

    @precondition(lambda self: self.said["indexed"])
    @rule(which=ANY, edit=st.integers(0, len(EDITS) - 1))
    def edit_photo(self, which, edit):
        self.save(picture := pick(which, self.paths), EDITS[edit])
        self.index()
        if picture in ALSO_ENROLLED:
            self.disturb(picture)

    @precondition(lambda self: self.said["indexed"])
    @rule(which=ANY, with_sidecar=st.booleans())
    def rename_photo(self, which, with_sidecar):
        old = self.paths[picture := pick(which, self.paths)]
        self.paths[picture] = old.rename(self.folder / f"{next(self.serial)}.png")
        if (with_sidecar or picture in self.tags) and Path(f"{old}.xmp").exists():
            Path(f"{old}.xmp").rename(f"{self.paths[picture]}.xmp")
        self.index()

    @precondition(lambda self: self.said["indexed"] and self.spare and self.paths.keys() - self.tags.keys())
    @rule(which=ANY, spare=ANY)
    def put_another_photo_at_a_path(self, which, spare):
        old, new = pick(which, self.paths.keys() - self.tags.keys()), self.spare.pop(spare % len(self.spare))
        self.disturb(old, new)
        self.paths[new], self.said[new] = self.paths.pop(old), None
        del self.said[old]
        self.save(new, EDITS[0])
        self.index()

    @precondition(lambda self: self.said["indexed"])
    @rule()
    def move_folder(self):
        self.folder = self.folder.rename(self.root / f"photos{next(self.serial)}")
        self.paths = {picture: self.folder / path.name for picture, path in self.paths.items()}
        self.index()

    @precondition(lambda self: self.visible - ALSO_ENROLLED)
    @rule(which=ANY)
    def tag_in_another_program(self, which):
        if (sidecar := Path(f"{self.paths[picture := pick(which, self.visible - ALSO_ENROLLED)]}.xmp")).exists():
            return
        self.tags[picture] = name = self.new_name()
        sidecar.write_bytes(tagged(name, area=(0, 0, 1, 1)))
        if self.said[picture] is None:
            self.said |= {picture: key_of(name), key_of(name): Someone(name)}
        self.give([picture], key_of(name))
        self.index()
        self.disturb(picture, key_of(name))

    @precondition(lambda self: self.said["indexed"])
    @rule(copy=st.booleans())
    def write_xmp(self, copy):
        for earlier in self.folder.glob("copy*.xmp"):  # With no photo and no original left, `forget` only lists one.
            earlier.unlink()
        self.gallery.write_xmp()
        written = self.in_sidecars()
        for picture in self.visible - self.tags.keys():
            expected = [self.said[key].name] if (key := self.said[picture]) else []
            sidecar = Path(f"{self.paths[picture]}.xmp")
            assert written.get(sidecar, []) == expected
            if copy and expected:
                shutil.copy(sidecar, self.folder / f"copy{next(self.serial)}.xmp")
                break

    # The gallery's file

    @rule()
    def export(self):
        self.exports.append(self.root / f"export{next(self.serial)}.zip")
        self.gallery.export_to(self.exports[-1])

    @precondition(lambda self: self.exports and self.said["indexed"])
    @rule(which=ANY)
    def import_an_older_export(self, which):
        """It may bring back what was only undone, but takes nothing away."""
        before = dict(self.said)
        self.gallery.import_from(self.exports[which % len(self.exports)])
        self.gallery.index(self.folder, *(one.folder for one in self.gallery.folders()), prune=True)
        self.agree(self.observed().keys() - {picture for picture in self.paths if self.said[picture]} | ALSO_ENROLLED)
        for key in before.keys() & self.people:
            assert self.said[key][:3] == before[key][:3] and self.said[key].enrolled >= before[key].enrolled
        self.disturb(*self.said)

    @precondition(lambda self: self.said["indexed"])
    @rule()
    def move_to_a_new_gallery(self):
        self.export()
        self.teardown()
        delete_gallery(path := self.gallery.path)
        self.open(path)
        self.gallery.import_from(self.exports[-1])
        self.history, self.enrolments = {}, []

    @precondition(lambda self: self.people and self.history)
    @rule(to_other=st.booleans())
    def migrate(self, to_other):
        self.gallery.migrate(self.world.other_model if to_other else "vgg16-face")


class World:
    """What every sequence starts from: an indexed folder, and portraits whose faces have been found."""

    def __init__(self, root, samples, other_model, address):
        self.address = address  # None for a file
        self.root, self.other_model, self.steps = root, other_model, 0
        self.images = {one: samples[SAMPLES[one[0]]][int(one[1])] for one in LIBRARY + PORTRAITS + SPARE}
        for folder, pictures in (("run/photos", LIBRARY), ("portraits", PORTRAITS)):
            (root / folder).mkdir(parents=True)
            for picture in pictures:
                self.images[picture].save(root / folder / f"{picture}.png")
        pipeline = Pipeline()
        self.portraits = {one: pipeline.analyse(root / "portraits" / f"{one}.png") for one in PORTRAITS}
        with Gallery(root / "run/home/gallery.db") as gallery:
            gallery.index(root / "run/photos")
        (root / "run").rename(root / "start")


@pytest.mark.both_databases
def test_any_sequence_agrees_with_what_the_user_said(samples, other_model, location, tmp_path):
    world = World(tmp_path, samples, other_model, location if isinstance(location, Address) else None)
    rounds = itertools.count(int(os.environ.get("FACEVERIFY_SEED", "0")))
    # Shrinking a failure would take many minutes. Hypothesis prints its steps as they are.
    how = settings(
        max_examples=5,
        stateful_step_count=50,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    while world.steps < (STEPS // 2 if world.address else STEPS):  # A step there takes about twice as long.
        run_state_machine_as_test(seed(next(rounds))(lambda: Sequences(world)), settings=how)
        print(f"{world.steps} steps", flush=True)
