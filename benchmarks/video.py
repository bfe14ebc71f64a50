"""Videos: speed and memory, whether tracks follow the right people, and their false accepts.

--clips is a folder of short clips with one person each, such as GRID's. --photos holds strangers' portraits, one
folder a person, such as LFW. Test videos are made with the ffmpeg command and kept in --scratch.
"""

import subprocess
import sys

import numpy as np

from common import options, timed
from faceverify import EmbeddedFaces, Pipeline
from faceverify.faces.tracks import BEST_FRAMES
from faceverify.media.folders import labelled_photos
from faceverify.media.video import sampled_frames

H264 = "-c:v libx264 -preset superfast -x264-params scenecut=0"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:scenecut=0"
# The size and the encoder's options. Each is 6 seconds of two clips, looped.
ENCODINGS = {
    "1080p H.264, 17 Mbit/s, a key frame a second": ("1920:1080", f"{H264} -b:v 17M -g 30 -bf 0"),
    "1080p HEVC, 8 Mbit/s, a key frame a second": ("1920:1080", f"{HEVC} -b:v 8M -g 30"),
    "1080p H.264, 5 Mbit/s, a key frame in 2 s": ("1920:1080", f"{H264} -b:v 5M -g 60"),
    "1080p H.264, 5 Mbit/s, a key frame in 6 s": ("1920:1080", f"{H264} -b:v 5M -g 180"),
    "4K H.264, 45 Mbit/s, a key frame a second": ("3840:2160", f"{H264} -preset ultrafast -b:v 45M -g 30"),
}
ANALYSE = """
import sys, time, faceverify, faceverify.media.video
pipeline = faceverify.Pipeline()
pipeline.load()
started = time.process_time()
found = pipeline.analyse(sys.argv[1])
print(time.process_time() - started, len(found.faces))
"""


def ffmpeg(output, *arguments):
    if not output.exists():
        subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments), "-an", output], check=True)
    return output


def joined(clips, output, filters, encoder):
    inputs = [part for clip in clips for part in ("-i", clip)]
    return ffmpeg(output, *inputs, "-filter_complex", f"concat=n={len(clips)},{filters}", *encoder.split())


def speed(clips, scratch):
    print("| Video | Minutes | Times real time | Peak MB | Tracks |")
    for number, (name, (size, encoder)) in enumerate(ENCODINGS.items()):
        filters = f"fps=30,noise=alls=6:allf=t,scale={size}:flags=fast_bilinear"
        short = joined(clips[:2], scratch / f"{number}.mp4", filters, encoder)
        for minutes in (1, given.minutes) if number == 1 else (1,):
            video = ffmpeg(
                scratch / f"{number}-{minutes}.mp4", "-stream_loop", 10 * minutes - 1, "-i", short, "-c", "copy"
            )
            run = timed(sys.executable, "-c", ANALYSE, video)
            seconds, tracks = run.out.split()
            print(
                f"| {name} | {minutes} | {60 * minutes / float(seconds):.1f} | {run.megabytes:.0f} | {tracks} |",
                flush=True,
            )


def tracking(pipeline, clips, scratch):
    """Every clip after every other. Where they share a backdrop, only the face shows that the person has changed."""
    people = np.array([pipeline.analyse(clip, None).embeddings[0] for clip in clips])
    right = changes = 0
    for first in range(len(clips)):
        order = [each for other in range(first + 1, len(clips)) for each in (first, other)] + [first]
        video = joined([clips[each] for each in order], scratch / f"joined{first}.mp4", "null", f"{H264} -g 25")
        right += (len(order) - 1) * ((pipeline.analyse(video).embeddings @ people.T).argmax(axis=1).tolist() == order)
        changes += len(order) - 1
    print(f"{right} of {changes} changes of person are in a video whose tracks are exactly right")


def false_accepts(pipeline, clips, photos):
    labels, paths = zip(*photos, strict=True)
    results = zip(labels, pipeline.analyse_each(paths, "center", hashed=False), strict=True)
    usable = [
        (label, one.embeddings[0]) for label, one in results if isinstance(one, EmbeddedFaces) and not one.subject_code
    ]
    labels, strangers = map(np.array, zip(*usable, strict=True))
    threshold = pipeline.model.calibration.one_to_one().score

    def report(name, frames, tracks, is_stranger):
        scores = [each @ strangers.T for each in frames]
        ways = [each[0] for each in scores], np.array(tracks) @ strangers.T, [each.max(axis=0) for each in scores]
        counts = " | ".join(str((np.array(way)[is_stranger] >= threshold).sum()) for way in ways)
        print(f"| {name} | {is_stranger.sum():,} | {counts} |")

    print("| False accepts | Pairs | One frame | Track | Any frame |")
    frames = [
        [pipeline.analyse(photo.rgb, None).embeddings[0] for _, photo in sampled_frames(clip, 640)] for clip in clips
    ]
    tracks = [pipeline.analyse(clip, None).embeddings[0] for clip in clips]
    report("Clips", list(map(np.array, frames)), tracks, np.ones((len(clips), len(labels)), bool))
    people = [label for label in sorted(set(labels)) if (labels == label).sum() >= BEST_FRAMES]
    frames = [strangers[labels == label][:BEST_FRAMES] for label in people]
    report("Photos as frames", frames, [each.mean(axis=0) for each in frames], np.array(people)[:, None] != labels)


if __name__ == "__main__":
    given = options(__doc__, "clips scratch", "photos", minutes=20)
    given.scratch.mkdir(parents=True, exist_ok=True)
    every_clip = sorted(given.clips.iterdir())
    if given.minutes:
        speed(every_clip, given.scratch)
    tracking(Pipeline(), every_clip, given.scratch)
    if given.photos:
        false_accepts(Pipeline(), every_clip, labelled_photos(given.photos))
