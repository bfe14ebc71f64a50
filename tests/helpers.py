"""What many tests share: running the command, servers, and ways of saving a photo."""

import contextlib
import io
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import onnx
from PIL import ExifTags, Image

from faceverify.cli import run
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


def with_orientation(image, orientation, kind="JPEG"):
    """A file that shows as `image` once its orientation tag is applied."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(Image.Transpose(TO_STORED[orientation])) if orientation > 1 else image
    return encoded(stored, kind, exif=exif, **({"quality": 95} if kind != "TIFF" else {}))


def blank():
    return Image.new("RGB", (200, 160), "skyblue")


def tinted(image):
    """A colour version of a grey sample."""
    return Image.fromarray((np.asarray(image)[..., None] * (1.0, 0.85, 0.75)).astype(np.uint8))


def query(path, sql, *values):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql, values).fetchall()


def is_sound(path):
    return query(path, "PRAGMA integrity_check") == [("ok",)] and not query(path, "PRAGMA foreign_key_check")


def write_wider_model(folder):
    """The shipped network with its outputs reversed and repeated: embeddings of another size, that must never mix."""
    shipped = Model()
    network, order = onnx.load(shipped.card.onnx_path), np.tile(np.arange(embedding_size())[::-1], 2)
    network.graph.initializer.append(onnx.numpy_helper.from_array(order, "order"))
    network.graph.node.append(onnx.helper.make_node("Gather", ["embeddings", "order"], ["wider"], axis=1))
    network.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("wider", onnx.TensorProto.FLOAT, [None, None]))
    cohort = shipped.cohort and replace(
        shipped.cohort, keys=shipped.cohort.keys[:, order] / 2**0.5, shared=shipped.cohort.shared[:, order] / 2**0.5
    )
    about = shipped.card.fields | {"name": "wider"}
    write_model(folder, network.SerializeToString(), shipped.preprocessing, shipped.calibration, about, cohort)
    return folder


def embedding_size():
    return Model().embed([np.zeros((112, 112, 3), np.uint8)]).shape[1]
