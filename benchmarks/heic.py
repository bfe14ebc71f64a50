"""Processor time for a whole HEIC photo, with FFmpeg decoding it and with libheif, and whether the faces agree.

--photos holds HEIC files. --scenes holds photos of people, which are enlarged to 12 megapixels and saved as a phone
saves them: in tiles, and on their side. --every takes only each nth of those. docs/performance.md has the results.
"""

import io
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

import faceverify
from common import options, print_table
from faceverify.faces.results import same_place
from faceverify.media.folders import photos_under
from faceverify.models.embedder import unit_length


def as_from_a_phone(path):
    stored = ImageOps.fit(Image.open(path).convert("RGB"), (4032, 3024)).transpose(Image.Transpose.ROTATE_90)
    (exif := Image.Exif())[274] = 6
    settings = {"quality": 60, "tile_size": 512, "enc_params": {"preset": "ultrafast"}}
    pillow_heif.from_pillow(stored).save(file := io.BytesIO(), exif=exif.tobytes(), **settings)
    return file.getvalue()


def compared(pipeline, content, rounds):
    def analysed():
        started = time.process_time()
        return pipeline.analyse(content), 1000 * (time.process_time() - started)

    times = []
    for _ in range(rounds):
        ours, by_ffmpeg = analysed()
        with mock.patch("faceverify.media.heic.decode_plain", return_value=None):
            theirs, by_libheif = analysed()
        times.append((by_ffmpeg, by_libheif))
    by_ffmpeg, by_libheif = np.median(times, axis=0)
    cosines = [
        unit_length(embedding) @ unit_length(other_embedding)
        for face, embedding in zip(ours.faces, ours.embeddings, strict=True)
        for other, other_embedding in zip(theirs.faces, theirs.embeddings, strict=True)
        if same_place(face.box, other.box)
    ]
    faces = f"{len(ours.faces)}, {len(theirs.faces)}, {len(cosines)}"
    lowest = f"{min(cosines):.3f}" if cosines else ""
    return f"{by_ffmpeg:.0f}", f"{by_libheif:.0f}", f"{by_ffmpeg / by_libheif:.2f}", faces, lowest


def main():
    given = options(__doc__, optional="photos scenes", every=1, rounds=5)
    (pipeline := faceverify.Pipeline()).load()
    files = {Path(path).name: Path(path).read_bytes() for path in (photos_under(given.photos) if given.photos else ())}
    scenes = list(photos_under(given.scenes))[:: given.every] if given.scenes else ()
    files |= {Path(path).stem: as_from_a_phone(path) for path in scenes}
    columns = ["Photo", "FFmpeg, ms", "libheif, ms", "Ratio", "Faces: FFmpeg, libheif, both", "Lowest cosine"]
    print_table(columns, [(name, *compared(pipeline, content, given.rounds)) for name, content in files.items()])


if __name__ == "__main__":
    main()
