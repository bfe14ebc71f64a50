"""How often a copy of an enrolled photo is refused as `replayed`, and how often an honest frame is, on NUAA.

--nuaa holds ClientRaw, and --model is as for --liveness-model. Each person is enrolled from --each frames in turn.
"""

import io
import tempfile
from collections import defaultdict

import numpy as np
from PIL import Image

from common import options, print_table
from faceverify import Capture, Gallery, Pipeline, liveness
from nuaa import takes


def saved(path, scale=1.0, quality=75, margin=0):
    picture, file = Image.open(path), io.BytesIO()
    picture = picture.crop((margin, margin, *picture.size))
    picture.resize([round(scale * side) for side in picture.size]).save(file, "JPEG", quality=quality)
    return file.getvalue()


given, codes = options(__doc__, "nuaa", "model", each=10), defaultdict(list)
pipeline = Pipeline(liveness_model=given.model, workers=1)
with tempfile.TemporaryDirectory() as folder:
    for person, its_takes in takes(given.nuaa / "ClientRaw").items():
        runs = [take[start : start + 6] for take in its_takes for start in range(len(take) - 5)]
        with Gallery(f"{folder}/{person}.db", pipeline=pipeline) as gallery:
            for row in np.linspace(0, len(runs) - 1, given.each).astype(int):
                first, *later = runs[row]
                if not gallery.enroll(person, first, replace=True, force=True)[0].enrolled:
                    continue
                probes = {
                    "The same file": first,
                    "JPEG quality 75": saved(first),
                    "JPEG quality 30": saved(first, quality=30),
                    "Half the size": saved(first, 0.5),
                    "Twice the size": saved(first, 2),
                    "Cropped": saved(first, margin=21),
                    "Honest: the next frame": later[0],
                    "Honest: five frames on": later[4],
                }
                for name, probe in probes.items():
                    codes[name].append(gallery.verify(probe, person, liveness=True).code)
                copies = Capture(first, saved(first, quality=90), saved(first, quality=60))
                codes["A burst of three copies"].append(liveness(copies, pipeline=pipeline).code)
                codes["Honest: a burst of three"].append(liveness(Capture(*later[:3]), pipeline=pipeline).code)
print_table(
    ["Probe", "Replayed", "Refused otherwise", "Tried"],
    [
        [name, str(each.count("replayed")), str(sum(code not in (None, "replayed") for code in each)), str(len(each))]
        for name, each in codes.items()
    ],
)
