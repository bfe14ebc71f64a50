"""`watch`: who is named on NUAA's takes played as visits; its delay and cost on a stream; its memory over an hour.

--nuaa holds ClientRaw and ImposterRaw, and --model is as for --liveness-model. --parts picks among visits, stream and
hour. The stream needs the ffmpeg program, which serves it on loopback. Linux only.
"""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from common import FACEVERIFY, options, print_table
from faceverify import Gallery, Pipeline
from faceverify.faces.pipeline import analyse_frame
from faceverify.gallery.people.watching import who_is
from faceverify.media.photos import read_photo
from faceverify.models.calibration import STRANGERS_NAMED
from faceverify.verification.visits import Visits
from nuaa import takes

RATE = 5  # NUAA kept about every fourth frame of 20 a second
VISITOR = 110  # pixels; the faces of the people behind are less tall
EMPTY = Image.new("RGB", (640, 480), "gray")


def write_video(path, pictures, size):
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "18"})
        stream.width, stream.height = size
        for picture in pictures:
            output.mux(stream.encode(av.VideoFrame.from_image(ImageOps.pad(picture, size))))
        output.mux(stream.encode())
    return path


def enrolled(name, without=None):
    """Everyone, from three early frames of their first take."""
    gallery = Gallery(folder / f"{name}.db", pipeline=pipeline)
    for person in sorted(people.keys() - {without}):
        gallery.enroll(person, people[person][0][:9:4], force=True)
    return gallery


def analysed(paths):
    return [analyse_frame(pipeline, number / RATE, read_photo(path)) for number, path in enumerate(paths)]


def arrivals(gallery, frames, liveness=None):
    """As `watch` gives them, from frames that are analysed once for all the runs."""
    follower = Visits(pipeline.model, liveness, partial(who_is, gallery._bound), STRANGERS_NAMED)
    events = [*(event for frame in frames for event in follower.update(frame)), *follower.finish()]
    return [event for event in events if event.event == "arrived"]


def cut(take):
    """Into visits of five seconds, after the frames that may have been enrolled."""
    return [take[start : start + 5 * RATE] for start in range(15, len(take) - 5 * RATE + 1, 5 * RATE)]


def spread(cuts):
    return [cuts[row] for row in np.unique(np.linspace(0, len(cuts) - 1, given.each).astype(int))] if cuts else []


def visits():
    """Liveness runs on --each of a person's visits. People at work behind the visitor are counted apart."""
    counts, delays = defaultdict(Counter), []

    def count(kind, events, person):
        near = [event for event in events if event.box[3] - event.box[1] >= VISITOR]
        names, behind = {event.person for event in near} - {None}, [event for event in events if event not in near]
        counts[kind].update(visits=1, own=person in names, other=bool(names - {person}), twice=len(near) > 1)
        counts[kind].update(behind=len(behind), behind_named=sum(bool(event.person) for event in behind))
        return near

    prints = takes(given.nuaa / "ImposterRaw")
    for person, its_takes in people.items():
        whole = [analysed(take) for take in its_takes]
        cuts = [frames for take in whole for frames in cut(take)]
        with enrolled(person, without=person) as others:
            for kind, runs in {"Not enrolled": cuts, "Not enrolled, for a whole take": whole}.items():
                for frames in runs:
                    count(kind, arrivals(others, frames), person)
        for frames in spread(cuts):
            events = count("Enrolled", arrivals(everyone, frames, pipeline.liveness), person)
            delays.extend(event.time - frames[0].time for event in events if event.person)
        for paths in spread([paths for take in prints[person] for paths in cut(take)]):
            count("A print of someone enrolled", arrivals(everyone, analysed(paths), pipeline.liveness), person)
    columns = {"Visits": "visits", "Own name": "own", "Another's name": "other", "Arrived twice": "twice"}
    columns |= {"Arrivals behind": "behind", "Of those, named": "behind_named"}
    rows = [[kind, *(str(row[key]) for key in columns.values())] for kind, row in counts.items()]
    print_table(["Visitor", *columns], rows)
    print(f"Named after {np.median(delays):.1f} s at the median; {np.mean(np.round(delays, 1) <= 1):.0%} within 1 s\n")


def comings_and_goings(size):
    """Half a minute: three people for six seconds each, after four of an empty scene."""
    frames = [
        [*[EMPTY] * 4 * RATE, *map(Image.open, people[person][0][20 : 20 + 6 * RATE])] for person in [*people][:3]
    ]
    return write_video(folder / "door.mp4", [frame for part in frames for frame in part], size)


def usage(pid):
    """Seconds of processor time, and megabytes in memory."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK"), int(fields[23]) * os.sysconf(
        "SC_PAGESIZE"
    ) / 2**20


def watching(source):
    command = [*FACEVERIFY, "watch", source, "--json", "--liveness", "--gallery", everyone.path]
    environment = os.environ | {"no_proxy": "*", "FACEVERIFY_LIVENESS_MODEL": str(pipeline.liveness_model)}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment, text=True)


def stream():
    """720p at 30 frames a second. The delay runs from when a face's first frame is due to when its line is read."""
    ffmpeg, encoded = ["ffmpeg", "-v", "error"], folder / "720p.mp4"
    as_a_camera = ["-vf", "fps=30,noise=alls=6:allf=t", "-preset", "veryfast", "-bf", "0", "-g", "60", "-b:v", "3M"]
    subprocess.run([*ffmpeg, "-i", comings_and_goings((1280, 720)), *as_a_camera, encoded], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"http://127.0.0.1:{free.getsockname()[1]}"
    sending = ["-re", "-stream_loop", "-1", "-i", encoded, "-c", "copy", "-f", "mpegts", "-listen", "1", address]
    with (
        subprocess.Popen(["ffmpeg", "-nostats", *sending], stderr=subprocess.PIPE) as server,
        watching(address) as watcher,
    ):
        next(line for line in server.stderr if line.startswith(b"Output"))  # It starts to play as the client connects.
        began, (before, _), delays = time.monotonic(), usage(watcher.pid), []
        while len(delays) < 6:
            if (event := json.loads(watcher.stdout.readline()))["event"] == "arrived" and event["person"]:
                delays.append((time.monotonic() - began - 4) % 10)
        share = (usage(watcher.pid)[0] - before) / (time.monotonic() - began)
        watcher.terminate()
        server.terminate()
    print(f"720p with liveness: {share:.0%} of a core; named after {', '.join(f'{delay:.2f}' for delay in delays)} s\n")


def hour():
    looped = ["-stream_loop", "119", "-i", comings_and_goings((480, 360)), "-c", "copy", folder / "hour.mp4"]
    subprocess.run(["ffmpeg", "-v", "error", *looped], check=True)
    with watching(folder / "hour.mp4") as watcher:
        sizes = {
            int(json.loads(line)["time"] // 600): usage(watcher.pid)[1]
            for line in watcher.stdout
            if '"arrived"' in line
        }
    print_table(["Minute", "MB"], [[str(10 * part + 10), f"{size:.0f}"] for part, size in sizes.items()])


given = options(__doc__, "nuaa", "model", each=5, parts="visits stream hour")
pipeline, people = Pipeline(liveness_model=given.model, workers=1), takes(given.nuaa / "ClientRaw")
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    with enrolled("everyone") as everyone:
        for part in given.parts.split():
            {"visits": visits, "stream": stream, "hour": hour}[part]()
