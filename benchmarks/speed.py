"""Us and the peers in turn, on the same photos and cores. docs/performance.md has the results.

--yunet and --mobilefacenet are the peer's files; --lfw, --pairs, --wider and --boxes give the photos.
--dlib is a Python that has face_recognition, and adds the slow peers.
--large is the number of 12-megapixel photos. --only takes just the rows whose titles match a regular expression.
"""

import csv
import io
import os
import re
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import faceverify
from common import FACEVERIFY, megabytes_in_all, options, timed
from faceverify.evaluation import protocols
from faceverify.evaluation.metrics import measure
from faceverify.evaluation.scores import UNDECIDED, Scores
from faceverify.faces.detections import overlaps
from faceverify.media.folders import photos_under
from faceverify.media.photos import read_photo
from faceverify.models.calibration import Threshold
from faceverify_training.detector.wider import read_boxes
from peer import Peer, YuNet

THOROUGH_SIDE = 1400  # of the peer's view of 12 megapixels; see small_faces_found
DECODE = """
import os, pathlib, simplejpeg, sys
from concurrent.futures import ThreadPoolExecutor
decode = lambda path: simplejpeg.decode_jpeg(path.read_bytes(), min_width=1280, min_height=1).shape
list(ThreadPoolExecutor(len(os.sched_getaffinity(0))).map(decode, pathlib.Path(sys.argv[1]).iterdir()))
"""
DLIB = """
import sys, time, face_recognition as f
started = time.perf_counter()
faces = sum(len(f.face_encodings(f.load_image_file(path))) for path in sys.argv[1:])
print(f"face_recognition: {(time.perf_counter() - started) / len(sys.argv[1:]) * 1000:.0f} ms a portrait, {faces} faces")
"""
VGG16 = """
import time, faceverify_training, keras, numpy as np
network, face = keras.applications.VGG16(weights=None), np.zeros((1, 224, 224, 3), "float32")
network.predict_on_batch(face)
started = time.perf_counter()
for _ in range(10): network.predict_on_batch(face)
print(f"Keras VGG16, random weights, no detector: {(time.perf_counter() - started) * 100:.0f} ms a face")
"""


def camera_photos(truth, folder, count):
    """Photos with 1 to 12 faces, enlarged to 12 megapixels, with a sensor's grain so that they weigh what a phone's do."""
    chosen = [path for path, boxes in truth.items() if len(boxes) <= 12 and (boxes[:, 3] - boxes[:, 1]).min() >= 30]
    grain = np.random.default_rng(0).integers(0, 12, (5000, 5000, 1), np.uint8).repeat(3, axis=2)
    for number, path in enumerate(chosen[:count]):
        bgr = cv2.imread(path)
        ratio = (12e6 / bgr[..., 0].size) ** 0.5
        large = cv2.resize(bgr, None, fx=ratio, fy=ratio, interpolation=cv2.INTER_CUBIC)[:5000, :5000]
        cv2.imwrite(
            str(folder / f"{number}.jpg"),
            cv2.add(large, grain[: len(large), : large.shape[1]]),
            [cv2.IMWRITE_JPEG_QUALITY, 92],
        )
    megabytes = np.mean([path.stat().st_size for path in folder.iterdir()]) / 1e6
    print(
        f"{len(chosen[:count])} large photos of {megabytes:.1f} MB, with {sum(len(truth[path]) for path in chosen[:count])} labelled faces\n"
    )


def small_faces_found(truth, yunet, count=110):
    """Photos are shrunk until their faces are about 64 pixels tall, and laid on a blank of 12 megapixels."""
    finders = {f"the peer at {side:,} pixels": YuNet(yunet, side).find for side in (640, 1000, THOROUGH_SIDE)}
    pipeline = faceverify.Pipeline()
    finders["faceverify"] = lambda rgb: pipeline.detect(rgb).boxes_xyxy
    hits = {name: [] for name in finders}
    heights = {path: boxes[:, 3] - boxes[:, 1] for path, boxes in truth.items() if 2 <= len(boxes) <= 12}
    for path in [path for path in heights if np.median(heights[path]) >= 64][:count]:
        scale, rgb = 64 / np.median(heights[path]), np.full((3000, 4000, 3), 110, np.uint8)
        shrunk = cv2.resize(read_photo(path).rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[:3000]
        rgb[: shrunk.shape[0], : shrunk.shape[1]] = shrunk
        wanted = scale * truth[path][abs(scale * heights[path] - 70) <= 10, :4]
        for name, find in finders.items():
            found = find(rgb)[:, :4]
            hits[name] += [overlaps(box, found).max(initial=0) > 0.35 for box in wanted]
    shares = ", ".join(f"{name} {np.mean(found):.0%}" for name, found in hits.items())
    print(f"Of {len(hits['faceverify'])} faces of 60 to 80 pixels: {shares}")


def print_row(title, ours, theirs, rounds, note=lambda result: ""):
    results = [(ours(), theirs()) for _ in range(rounds)]
    seconds = np.array([[getattr(result, "seconds", result) for result in both] for both in results])
    ratios, times = (
        seconds[:, 1] / seconds[:, 0],
        (f"{1000 * value:,.{int(value < 0.01)}f} ms" for value in np.median(seconds, axis=0)),
    )
    cells = [f"{text}{note(result)}" for text, result in zip(times, results[-1], strict=True)]
    print(
        f"| {title} | {' | '.join(cells)} | {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f}) |",
        flush=True,
    )


def main(given, scratch):
    protocol, rounds = protocols.from_list(given.pairs, given.lfw), given.rounds
    pairs = [(protocol.photos[a], protocol.photos[b]) for a, b in zip(protocol.first, protocol.second, strict=True)]
    (listing := scratch / "pairs.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    small, large = scratch / "small", scratch / "large"
    small.mkdir(), large.mkdir()
    for path in list(photos_under(given.lfw))[::13][:1000]:
        shutil.copy(path, small)
    camera_photos(truth := read_boxes(given.boxes, given.wider), large, given.large)
    if re.search(given.only, "small faces"):
        small_faces_found(truth, given.yunet)
    peer = [sys.executable, Path(__file__).with_name("peer.py"), given.yunet, given.mobilefacenet]

    def compare(title, *arguments):
        if re.search(given.only, title):
            print_row(title, *arguments)

    def fresh():
        (scratch / "gallery.db").unlink(missing_ok=True)
        return scratch / "gallery.db"

    def index(folder, *prefix):
        return lambda: timed(*prefix, *FACEVERIFY, "index", folder, "--json", "--gallery", fresh())

    def faces(result):
        return f", {result.last_row['faces']:,} faces"

    def accuracy(result):
        rows = list(csv.DictReader(io.StringIO(result.out)))
        # As in `evaluate`, pairs are ranked by score, and only one without two usable faces counts as wrong.
        scores = np.array(
            [
                float(row["similarity"] or "nan") - float(row.get("threshold", 0))
                if row.get("code", "") in ("", "too_close_to_call", "covered", "turned")
                else np.nan
                for row in rows
            ],
            np.float32,
        )
        scored = Scores(protocol, np.nan_to_num(scores, nan=UNDECIDED), np.ones(len(protocol.photos), bool))
        return f", {measure(scored, Threshold(0, 1, False), []).accuracy:.2%} right"

    def warm(verify):
        def seconds_a_pair():
            started = time.perf_counter()
            for a, b in pairs[::30]:
                verify(a, b)
            return (time.perf_counter() - started) / len(pairs[::30])

        verify(*pairs[0])
        return seconds_a_pair

    print("| Work | faceverify | Peer | Speed-up |\n| --- | --- | --- | --- |")
    compare("`index`, 1,000 portraits", index(small), lambda: timed(*peer, "index", small, fresh()), rounds, faces)
    compare("`index`, all of LFW", index(given.lfw), lambda: timed(*peer, "index", given.lfw, fresh()), 1, faces)
    compare("`index`, 12 megapixels", index(large), lambda: timed(*peer, "index", large, fresh()), rounds, faces)
    thorough = partial(timed, *peer, "index", large, PEER_LONG_SIDE=str(THOROUGH_SIDE))
    compare("The same, the peer looking for small faces", index(large), lambda: thorough(fresh()), rounds, faces)
    compare(
        "The same, beside decoding alone", index(large), partial(timed, sys.executable, "-c", DECODE, large), rounds
    )
    quarter = "The same, the peer decoding at quarter size"
    compare(quarter, index(large), lambda: timed(*peer, "index", large, fresh(), PEER_QUARTER_SIZE="1"), rounds, faces)
    ours_warm = warm(lambda a, b: faceverify.verify(a, b, face="center"))
    compare("One pair, warm, library", ours_warm, warm(Peer(given.yunet, given.mobilefacenet).verify), rounds)
    ours_listed = [*FACEVERIFY, "verify", "--pairs", listing, "--face", "center"]
    compare(
        "`verify --pairs`, LFW",
        lambda: timed(*ours_listed),
        lambda: timed(*peer, "pairs", listing),
        min(rounds, 3),
        accuracy,
    )
    compare(
        "`verify A B` from cold",
        lambda: timed(*FACEVERIFY, "verify", *pairs[0]),
        lambda: timed(*peer, "verify", *pairs[0]),
        10 * rounds,
    )
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    compare("`index`, LFW: every core, and one", index(given.lfw), index(given.lfw, *one_core), 2, faces)
    compare("`index`, 12 megapixels: every core, and one", index(large), index(large, *one_core), rounds, faces)
    if given.only:
        return
    print(f"\n--help: {1000 * np.median([timed(*FACEVERIFY, '--help').seconds for _ in range(9)]):.0f} ms")
    for title, folder in (("portraits", small), ("12 megapixels", large)):
        peak = megabytes_in_all(*FACEVERIFY, "index", folder, "--gallery", fresh())
        print(f"Memory while indexing {title}, workers included: {peak:.0f} MB")
    if given.dlib:
        print(
            timed(*one_core, given.dlib, "-c", DLIB, *sorted(small.iterdir())[:40]).out,
            timed(*one_core, sys.executable, "-c", VGG16).out,
            sep="",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        paths = "yunet mobilefacenet lfw pairs wider boxes"
        main(options(__doc__, paths, "dlib", rounds=5, large=100, only=""), Path(folder))
