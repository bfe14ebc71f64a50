"""Whether names and the marks of forgotten faces follow edited files, and only those. docs/photo-library.md has the results.

--people has one subfolder a person, with the subject at the centre of each photo. --frames has one subfolder of
consecutive webcam frames a person, which are joined into clips.
"""

import shutil
import tempfile
from pathlib import Path

import av
from PIL import Image, ImageEnhance, ImageOps

from common import options, print_table
from faceverify import Gallery

EDITS = {
    "brightened by half": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "a quarter turn": lambda image: image.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((image.width // 8, image.height // 12, image.width, image.height)),
}
FRAMES_A_SECOND = 10


def central(gallery, path):
    """The face that covers the middle of the photo, if any."""
    x, y = (side / 2 for side in Image.open(path).size)
    return next(
        (one for one in gallery.faces_in(path) if one.box[0] < x < one.box[2] and one.box[1] < y < one.box[3]), None
    )


def photo_rows(people, root):
    folder, count = root / "photos", len(people)
    folder.mkdir()
    paths = [folder / f"{number}.png" for number in range(count)]
    for path, photos in zip(paths, people, strict=True):
        Image.open(photos[0]).save(path)
    with Gallery(root / "named.db") as gallery:
        gallery.index(folder)
        for path in paths:
            gallery.name_faces([central(gallery, path).face], path.stem, force=True)
    with Gallery(shutil.copy(root / "named.db", root / "forgotten.db")) as gallery:
        for path in paths:
            gallery.forget(path.stem)
    versions = {name: [edit(Image.open(photos[0])) for photos in people] for name, edit in EDITS.items()}
    versions["another photo of them"] = [Image.open(photos[1]) for photos in people]
    versions["a stranger's photo"] = [Image.open(photos[0]) for photos in (*people[1:], people[0])]
    for name, images in versions.items():
        for path, image in zip(paths, images, strict=True):
            image.convert("RGB").save(path, compress_level=1)
        with Gallery(shutil.copy(root / "named.db", root / "copy.db")) as gallery:
            gallery.index()
            kept = sum(any(face.person == path.stem for face in gallery.faces_in(path)) for path in paths)
        with Gallery(shutil.copy(root / "forgotten.db", root / "copy.db")) as gallery:
            gallery.index()
            left_out = sum(central(gallery, path) is None for path in paths)
        yield name, f"{kept} of {count}", f"{left_out} of {count}"


def write_clip(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", FRAMES_A_SECOND, width=640, height=480, bit_rate=2_000_000)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.open(frame).resize((640, 480)))))
        container.mux(stream.encode())


def sitters(gallery, clip):
    """The tracks of whoever sits before the camera. Others pass in the background."""
    return [face for face in gallery.faces_in(clip) if face.box[3] - face.box[1] > 120]


def clip_rows(people, root):
    """Each clip shows a bystander and then the forgotten person. It is cut off the grid of sampled frames."""
    left_out = indexed = 0
    for number, (theirs, others) in enumerate(zip(people, (*people[1:], people[0]), strict=True)):
        (folder := root / f"clip{number}").mkdir()
        write_clip(clip := folder / "clip.mp4", others[:33] + theirs[:40])
        with Gallery(root / f"clip{number}.db") as gallery:
            gallery.index(folder)
            gallery.name_faces([face.face for face in sitters(gallery, clip) if face.time >= 3.3], "Ada", force=True)
            gallery.forget("Ada")
            write_clip(clip, theirs[:40])
            gallery.index()
            left_out += not sitters(gallery, clip)
            write_clip(clip, others[:40])
            gallery.index()
            indexed += bool(sitters(gallery, clip))
    yield "a clip, with the bystander cut out", "", f"{left_out} of {len(people)}"
    yield "then a clip of the bystander alone", "", f"{len(people) - indexed} of {len(people)}"


def photos_by_person(folder, most):
    people = (sorted(person.glob("*.jpg")) for person in sorted(Path(folder).iterdir()))
    return [photos for photos in people if len(photos) > 1][:most]


if __name__ == "__main__":
    given = options(__doc__, optional="people frames", count=60)
    with tempfile.TemporaryDirectory() as root:
        rows = list(photo_rows(photos_by_person(given.people, given.count), Path(root))) if given.people else []
        rows += clip_rows(photos_by_person(given.frames, given.count), Path(root)) if given.frames else ()
    print_table(("The file becomes", "Name kept", "Forgotten face left out"), rows)
