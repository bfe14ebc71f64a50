"""The fastest pipeline that a capable user can assemble: OpenCV's YuNet and MobileFaceNet on ONNX Runtime.

It imports nothing from faceverify, so that a timed process pays only for its own work.
Usage: python peer.py YUNET MOBILEFACENET (verify A B | pairs FILE | index DIR DATABASE)
"""

import csv
import os
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

TEMPLATE = np.float32(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
MEAN, DEVIATION = (
    np.float32([123.675, 116.28, 103.53])[:, None, None],
    np.float32([58.395, 57.12, 57.375])[:, None, None],
)
LONG_SIDE = int(os.environ.get("PEER_LONG_SIDE", "640"))
# Quarter size is faster on large photos, but leaves a small face too few pixels.
DECODING = cv2.IMREAD_REDUCED_COLOR_4 if os.environ.get("PEER_QUARTER_SIZE") else cv2.IMREAD_COLOR


class YuNet:
    def __init__(self, path, long_side=LONG_SIDE):
        self.path, self.long_side, self.local = str(path), long_side, threading.local()

    def find(self, rgb):
        return self.find_in_bgr(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def find_in_bgr(self, bgr):
        """Rows of x1, y1, x2, y2, five landmarks and a score."""
        if not hasattr(self.local, "detector"):
            self.local.detector = cv2.FaceDetectorYN.create(self.path, "", (320, 320), 0.6)
        scale = min(1, self.long_side / max(bgr.shape))
        small = cv2.resize(bgr, None, fx=scale, fy=scale) if scale < 1 else bgr
        if self.local.detector.getInputSize() != small.shape[1::-1]:
            self.local.detector.setInputSize(small.shape[1::-1])
        faces = self.local.detector.detect(small)[1]
        if faces is None:
            return np.empty((0, 15), np.float32)
        faces[:, 2:4] += faces[:, :2]
        faces[:, :14] /= scale
        return faces


class Peer:
    def __init__(self, yunet, mobilefacenet):
        cv2.setNumThreads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.detector, self.network = YuNet(yunet), onnxruntime.InferenceSession(str(mobilefacenet), options)

    def embed(self, bgr, face):
        matrix = cv2.estimateAffinePartial2D(face[4:14].reshape(5, 2), TEMPLATE, ransacReprojThreshold=1000)[0]
        crop = cv2.dnn.blobFromImage(cv2.warpAffine(bgr, matrix, (112, 112)), swapRB=True)
        embedding = self.network.run(None, {"input0": (crop - MEAN) / DEVIATION})[0][0]
        return embedding / np.linalg.norm(embedding)

    def every_face(self, path):
        bgr = cv2.imread(str(path), DECODING)
        return [(face, self.embed(bgr, face)) for face in self.detector.find_in_bgr(bgr)]

    def central_face(self, path):
        bgr = cv2.imread(str(path), DECODING)
        faces = self.detector.find_in_bgr(bgr)
        if len(faces):
            return self.embed(bgr, faces[np.hypot(*(faces[:, :2] + faces[:, 2:4] - bgr.shape[1::-1]).T).argmin()])

    def verify(self, a, b):
        return similarity(self.central_face(a), self.central_face(b))


def similarity(a, b):
    return float("nan") if a is None or b is None else float(a @ b)


def main(yunet, mobilefacenet, command, *arguments):
    peer, pool = Peer(yunet, mobilefacenet), ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    if command == "verify":
        print(peer.verify(*arguments))
    elif command == "pairs":
        with Path(arguments[0]).open() as file:
            pairs = [(row["a"], row["b"]) for row in csv.DictReader(file)]
        paths = list({path for pair in pairs for path in pair})
        embeddings = dict(zip(paths, pool.map(peer.central_face, paths), strict=True))
        print("a,b,similarity", *(f"{a},{b},{similarity(embeddings[a], embeddings[b])}" for a, b in pairs), sep="\n")
    else:
        paths = sorted(Path(arguments[0]).rglob("*.jpg"))
        rows = [
            (str(path), face.tobytes(), embedding.tobytes())
            for path, faces in zip(paths, pool.map(peer.every_face, paths), strict=True)
            for face, embedding in faces
        ]
        with sqlite3.connect(arguments[1]) as db:
            db.execute("CREATE TABLE faces (path, face, embedding)")
            db.executemany("INSERT INTO faces VALUES (?, ?, ?)", rows)
        print(f'{{"faces": {len(rows)}}}')


if __name__ == "__main__":
    main(*sys.argv[1:])
