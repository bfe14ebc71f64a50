"""What many tests share: running the command, servers, and ways of saving a photo."""

import contextlib
import io
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import ExifTags, Image

from faceverify.cli import run
from faceverify.gallery.store import Address
from faceverify.gallery.store.transaction import database_at
from faceverify.media.xmp import Region, Xmp
from faceverify.models.model import Model, write_model

COMMAND = [sys.executable, "-m", "faceverify"]
TO_STORED = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation -> the Image.Transpose that it undoes


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def is_refusal(self, mentioning):
        """Exit code 2 and one line, with no sign of a crash."""
        one_line = len(self.err.splitlines()) == 1 and "unexpected" not in self.err
        return self.code == 2 and one_line and str(mentioning) in self.err


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


def spawn(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **options)


def finished(process):
    out, err = process.communicate(timeout=240)
    return Outcome(process.returncode, out, err)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command, *arguments, **environment):
    port = free_port()
    process = spawn(command, "--port", port, *arguments, env=os.environ | environment, stdout=None, stderr=None)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def with_orientation(image, orientation, kind="JPEG", **options):
    """A file that shows as `image` once its orientation tag is applied."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(Image.Transpose(TO_STORED[orientation])) if orientation > 1 else image
    return encoded(stored, kind, exif=exif, **({"quality": 95} if kind != "TIFF" else {}), **options)


def blank():
    return Image.new("RGB", (200, 160), "skyblue")


def tinted(image):
    """A colour version of a grey sample."""
    return Image.fromarray((np.asarray(image)[..., None] * (1.0, 0.85, 0.75)).astype(np.uint8))


def query(path, sql, *values):
    if isinstance(path, Address):
        with database_at(path).transaction("write") as db:
            return cursor.fetchall() if (cursor := db.execute(sql, values)).description else []
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql, values).fetchall()


def delete_gallery(path):
    database_at(path).drop() if isinstance(path, Address) else path.unlink()


def stored_bytes(path):
    """Of all in a gallery's folder; or all that a query could get from PostgreSQL, the planner's samples too."""
    if not isinstance(path, Address):
        return b"".join(file.read_bytes() for file in path.parent.iterdir() if file.is_file())
    tables = query(path, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    samples = "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE schemaname = current_schema"
    with database_at(path).transaction("read") as db:
        rows = [row for (table,) in tables for row in db.execute(f"SELECT * FROM {table}")] + list(db.execute(samples))
    return b" ".join(value if isinstance(value, bytes) else str(value).encode() for row in rows for value in row)


def is_sound(path):
    if query(path, "SELECT 1 FROM state WHERE people != (SELECT count(*) FROM people)"):
        return False
    if isinstance(path, Address):  # PostgreSQL keeps its foreign keys itself.
        return not query(path, "SELECT 1 FROM people WHERE stale")
    return query(path, "PRAGMA integrity_check") == [("ok",)] and not query(path, "PRAGMA foreign_key_check")


def write_wider_model(folder):
    """The shipped network with its outputs reversed and repeated: embeddings of another size, that must never mix."""
    shipped = Model()
    network, order = onnx.load(shipped.card.onnx_path), np.tile(np.arange(embedding_size())[::-1], 2)
    network.graph.initializer.append(onnx.numpy_helper.from_array(order, "order"))
    network.graph.node.append(onnx.helper.make_node("Gather", ["embeddings", "order"], ["wider"], axis=1))
    network.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("wider", onnx.TensorProto.FLOAT, [None, None]))
    cohort = shipped.cohort and replace(
        shipped.cohort,
        keys=shipped.cohort.keys[:, order] / 2**0.5,
        shared=shipped.cohort.shared[:, order] / 2**0.5,
        full_length=shipped.cohort.full_length * 2**0.5,
    )
    about = shipped.card.fields | {"name": "wider"}
    write_model(folder, network.SerializeToString(), shipped.preprocessing, shipped.calibration, about, cohort)
    return folder


def embedding_size():
    return Model().embed([np.zeros((112, 112, 3), np.uint8)]).shape[1]


def stems(results):
    """The sorted names of the results' photos."""
    return sorted(Path(result.photo or "gone").stem for result in results)


def roll(gallery):
    return {person.person: person.photos for person in gallery.people()}


def face_ids(gallery, folder, *names):
    return [face.face for name in names for face in gallery.faces_in(next(folder.glob(f"{name}.p??")))]


def grouped(gallery, **options):
    """Each group, keyed by its photos' names."""
    return {" ".join(stems(gallery.faces(group.faces))): group for group in gallery.groups(**options)}


def edit(path):
    """Save the photo again: the same picture in other bytes."""
    with Image.open(path) as image:
        image.convert("RGB").save(path, compress_level=1 + path.stat().st_size % 9)


def exported(gallery, path):
    gallery.export_to(path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_ordinary_user(*arguments):
    """Run a command so that permissions hold. Root ignores them until it gives up that capability."""
    ordinary = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*ordinary, *COMMAND, *map(str, arguments)]
    return finished(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))


_KILLER = """
import os, signal, sqlite3, sys
from faceverify.cli import run

connect = sqlite3.connect

def die_at(statement):
    if sys.argv[1] in statement:
        os.kill(os.getpid(), signal.SIGKILL)

def watched(*arguments, **options):
    (db := connect(*arguments, **options)).set_trace_callback(die_at)
    return db

sqlite3.connect = watched
if any(argument.startswith("postgresql:") for argument in sys.argv):
    from faceverify.gallery.store import postgres

    postgres._translated = lambda statement, real=postgres._translated: die_at(statement) or real(statement)
run(sys.argv[2:])
"""


def kill_at(statement, *arguments):
    """Run a command, and kill it as it starts the first SQL statement that holds this text."""
    done = subprocess.run([sys.executable, "-c", _KILLER, statement, *map(str, arguments)], capture_output=True)
    assert done.returncode == -9, f"never ran {statement}: {done.stderr}"


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def tagged(*names, area=(0.1, 0.15, 0.9, 0.95), areas=None, size=(92, 112)):
    """An XMP packet as another program might write it, with a region for each name on a sample portrait's face."""
    document = Xmp()
    for name, place in zip(names, areas or [area] * len(names), strict=True):
        document.add(Region(name, place), size)
    return document.to_bytes()


def takeout_json(timestamp=1562270700, *people, title="photo"):
    """As Google writes one beside each photo."""
    fields = {"title": title, "photoTakenTime": {"timestamp": str(int(timestamp))}}
    return json.dumps(fields | ({"people": [{"name": name} for name in people]} if people else {}))
