"""`demo`."""

import shlex
import sys
from pathlib import Path

import click

from faceverify.cli.options import NEW_FOLDER, Command
from faceverify.cli.output import DIFFERENT, FAILED, say
from faceverify.errors import FaceVerifyError

_NOTE = "The ORL Database of Faces, AT&T Laboratories Cambridge. `faceverify demo` made this folder.\n"


@click.command(cls=Command)
@click.argument("folder", type=NEW_FOLDER, default="faceverify-demo", metavar="[DIR]")
def demo(folder: Path) -> int:
    """Enrol, verify, identify and index sample faces, showing each command."""
    from faceverify.cli import run
    from faceverify.media.samples import group_photo, sample_people

    people, note = sample_people(), folder / "ABOUT.txt"
    if folder.exists() and any(folder.iterdir()) and not (note.exists() and note.read_text() == _NOTE):
        raise FaceVerifyError(f"{folder}: already holds other files; give the demo a new folder")
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    note.write_text(_NOTE)

    def path(person: int, photo: int) -> str:
        return str(folder / "photos" / f"person{person}-{photo}.png")

    for person, pictures in enumerate(people[:8], 1):
        for photo, picture in enumerate(pictures, 1):
            picture.save(path(person, photo))
    group, gallery = str(folder / "photos" / "group.png"), ["--gallery", str(folder / "gallery.db")]
    group_photo([people[1][4], people[7][0], people[0][4]]).save(group)
    for arguments in (
        ["verify", path(1, 1), path(1, 2)],
        ["verify", path(1, 1), path(2, 1)],
        ["enroll", "Person 1", path(1, 1), path(1, 2), path(1, 3), *gallery],
        ["enroll", "Person 2", path(2, 1), path(2, 2), path(2, 3), *gallery],
        ["verify", path(1, 4), "--person", "Person 1", *gallery],
        ["identify", group, *gallery],
        ["index", str(folder / "photos"), *gallery],
        ["search", "--person", "Person 2", *gallery],
    ):
        say(f"$ faceverify {shlex.join(arguments)}")
        if run(arguments) not in (0, DIFFERENT):
            return FAILED
        print()
    say(f"Open this gallery in a browser with: {shlex.join([sys.argv[0], 'ui', *gallery])}")
    return 0


COMMANDS = [demo]
