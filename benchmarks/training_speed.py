"""Faces a second in `train classifier`, beside a plain Keras `fit` of the same network with default settings.

--pack is a prepared pack. Ours includes reading and augmenting; `fit` is handed ready arrays.
"""

import json
import sys
import tempfile

from common import FACEVERIFY, options, timed
from faceverify_training.faces.pack import Pack
from faceverify_training.networks.architectures import DESIGNS, FACE_NETWORK

PLAIN = """
import ast, os, sys, time
del os.environ["TF_ENABLE_ONEDNN_OPTS"]
import keras, numpy as np
from keras import layers
stack, people = [keras.Input((96, 96, 3))], int(sys.argv[2])
for block, (width, depth) in enumerate(zip(ast.literal_eval(sys.argv[1]), (2, 2, 3, 3, 3))):
    for position in range(depth):
        stride = 2 if block == position == 0 else 1
        stack += [layers.Conv2D(width, 3, stride, "same", use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    stack += [layers.MaxPooling2D()] * (block < 4)
stack += [layers.Flatten(), layers.Dense(512), layers.BatchNormalization(), layers.ReLU(), layers.Dense(128)]
network = keras.Sequential([*stack, layers.BatchNormalization(), layers.Dense(people, activation="softmax")])
network.compile("adam", "sparse_categorical_crossentropy")
faces, labels = np.random.rand(2048, 96, 96, 3).astype("float32"), np.arange(2048) % people
network.fit(faces[:64], labels[:64], verbose=0)
started = time.perf_counter()
network.fit(faces, labels, verbose=0)
print(len(faces) / (time.perf_counter() - started))
"""

if __name__ == "__main__":
    given = options(__doc__, "pack")
    with tempfile.TemporaryDirectory() as run:
        out = timed(*FACEVERIFY, "train", "classifier", given.pack, "--out", run, "--steps", 40, "--json").out
    first, *_, last = map(json.loads, out.splitlines())
    ours = 256 * (last["step"] - first["step"]) / (last["seconds"] - first["seconds"])
    plain = float(
        timed(sys.executable, "-c", PLAIN, DESIGNS[FACE_NETWORK].widths, Pack([given.pack]).people.max() + 1).out
    )
    print(f"Ours {ours:.0f} faces a second, plain Keras {plain:.0f}: {ours / plain:.2f}x")
