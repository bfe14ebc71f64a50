"""Our int8 graph beside ONNX Runtime's quantiser, on one float network. docs/training.md has the results.

--run is a face run's folder, and --pack a pack with people set aside. Both quantisers see the same sample, and use
7-bit weights with a scale for each filter, which is what works on every processor.
"""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnxruntime import quantization

from common import options
from faceverify.models.embedder import Embedder
from faceverify.models.session import Session
from faceverify_training.export.graph import FloatGraph
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.export import as_onnx, quantising_sample
from faceverify_training.faces.pack import Pack
from faceverify_training.trained import load_trained


def by_onnx_runtime(floats, sample, method):
    batches = ({"pictures": part} for part in np.split(sample[: len(sample) // 16 * 16], 16))
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        source.write_bytes(floats)
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(batches, None)),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
        )
        return target.read_bytes()


if __name__ == "__main__":
    given = options(__doc__, "run pack")
    trained, pack = load_trained(given.run), Pack([given.pack])
    sample, mirrored = quantising_sample(trained, pack), trained.architecture.design.mirror_pass
    crops = [pack[row] for row in pack.labelled_aside[::10][:256]]
    exact, floats = trained.embed(crops), as_onnx(trained, FloatGraph(trained.network, mirrored))
    networks = {
        "Float": floats,
        "Ours": as_onnx(trained, Int8Graph(trained.network, sample, mirrored)),
        **{f"ONNX Runtime, {method}": by_onnx_runtime(floats, sample, method) for method in ("MinMax", "Percentile")},
    }
    print("| Form | Mean cosine with Keras | ms a face | MB |\n" + "| --- " * 4 + "|")
    for title, network in networks.items():
        embed = Embedder(Session(title, network), trained.preprocessing)
        started = time.process_time()
        agreement = np.sum(embed(crops) * exact, axis=1).mean()
        milliseconds = 1000 * (time.process_time() - started) / len(crops)
        print(f"| {title} | {agreement:.4f} | {milliseconds:.1f} | {len(network) / 1e6:.1f} |")
