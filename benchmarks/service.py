"""The HTTP API under load, beside the library's own rate: many clients sign in while new accounts are enrolled.

    python benchmarks/service.py [--people 100000] [--clients 32] [--seconds 12] [--enrolments 2]

The photos are the sample portraits on 640x480 frames, as a webcam would send. The clients run on the server's cores.
"""

import asyncio
import io
import itertools
import json
import multiprocessing
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from common import FACEVERIFY, options
from faceverify import Gallery
from faceverify.media.samples import sample_people
from faceverify.system.workers import usable_cores
from synthetic import synthetic_gallery

WARM_UP_SECONDS = 2
REQUESTS_A_CONNECTION = (
    20  # Connections stay with the process that accepted them, so clients renew them as a proxy does.
)


def webcam_frame(portrait):
    frame, file = Image.new("RGB", (640, 480), "gray"), io.BytesIO()
    frame.paste(portrait.resize((276, 336), Image.Resampling.BICUBIC), (182, 72))
    frame.save(file, "JPEG", quality=90)
    return file.getvalue()


def library_rate(path, attempts, seconds, together):
    with Gallery(path, workers=1) as gallery:
        gallery.verify(attempts[0][1], id=attempts[0][0])
        together.wait()
        started = time.perf_counter()
        for done, (account, photo) in enumerate(itertools.cycle(attempts), 1):
            gallery.verify(photo, id=account)
            if (elapsed := time.perf_counter() - started) > seconds:
                return done / elapsed


def on_the_wire(port, path, fields, files):
    """Made beforehand and sent on a bare socket, since an HTTP client would take much of a core from the server."""
    request = httpx.Request("POST", f"http://127.0.0.1:{port}{path}", data=fields, files=files)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + request.read()


async def exchange(reader, writer, request):
    writer.write(request)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
    return int(head.split()[1]), json.loads(body)


class Load:
    def __init__(self, port, attempts, seconds):
        self.port, self.attempts = port, attempts
        self.requests = [on_the_wire(port, "/verify", {"id": account}, {"a": photo}) for account, photo in attempts]
        self.start = time.perf_counter() + WARM_UP_SECONDS
        self.end = self.start + seconds
        self.latencies, self.decisions, self.errors, self.acknowledged = [], Counter(), Counter(), []

    async def run(self, clients, enrolments):
        await asyncio.gather(*map(self.sign_in, range(clients)), self.sign_up(enrolments))

    async def sign_in(self, client):
        requests = itertools.islice(itertools.cycle(self.requests), 7 * client, None)
        while time.perf_counter() < self.end:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            with closing(writer):
                for request in itertools.islice(requests, REQUESTS_A_CONNECTION + client % 8):
                    if (sent := time.perf_counter()) > self.end:
                        break
                    status, reply = await exchange(reader, writer, request)
                    if status != 200:
                        self.errors[reply["code"]] += 1
                    elif self.start < (now := time.perf_counter()) < self.end:
                        self.latencies.append(now - sent)
                        self.decisions[reply["decision"]] += 1

    async def sign_up(self, a_second):
        """The few real faces are enrolled already, so each account is searched for, refused, and then allowed."""
        for number, (_, photo) in enumerate(itertools.cycle(self.attempts)):
            if not a_second or time.perf_counter() > self.end:
                return
            pause, account = asyncio.ensure_future(asyncio.sleep(1 / a_second)), f"new {self.port} {number}"
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            with closing(writer):
                for allowed in (False, True):
                    request = on_the_wire(
                        self.port, "/enroll", {"id": account, "allow_duplicate": allowed}, {"photos": photo}
                    )
                    status, reply = await exchange(reader, writer, request)
                    if status != 200:
                        self.errors[reply["code"]] += 1
                    elif reply[0]["enrolled"]:
                        self.acknowledged.append(account)
                        break
            await pause


def under_load(path, processes, attempts, given):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*FACEVERIFY, "serve", "--gallery", str(path), "--port", str(port), "--processes", str(processes)]
    environment = os.environ | {"FACEVERIFY_SECRET": "", "TMPDIR": str(path.parent)}
    with (path.parent / "server.log").open("w") as log:
        server = subprocess.Popen(command, stderr=log, env=environment, start_new_session=True)
    try:
        transport = httpx.HTTPTransport(retries=10)
        with httpx.Client(transport=transport, timeout=120, trust_env=False) as client:
            client.get(f"http://127.0.0.1:{port}/health").raise_for_status()
        load = Load(port, attempts, given.seconds)
        asyncio.run(load.run(given.clients, given.enrolments))
    finally:
        os.killpg(server.pid, 9)  # What was acknowledged must not depend on an orderly stop.
        server.wait()
    return load


def main():
    given = options(__doc__, people=100_000, clients=32, seconds=12.0, enrolments=2.0)
    frames = {f"user {number}": list(map(webcam_frame, theirs[:4])) for number, theirs in enumerate(sample_people())}
    with tempfile.TemporaryDirectory() as folder:
        path, cores = Path(folder) / "gallery.db", usable_cores()
        with synthetic_gallery(path, 0, enrolled=given.people) as gallery:
            accounts = [
                account
                for account in frames
                if gallery.enroll(None, frames[account][0], id=account, force=True)[0].enrolled
            ]
            print(f"{gallery.info().people:,} people, {given.clients} clients, {cores} cores")
        attempts = [(account, photo) for account in accounts for photo in frames[account][1:]]
        context = multiprocessing.get_context("spawn")
        with context.Manager() as manager, context.Pool(cores) as pool:
            own = sum(
                pool.starmap(library_rate, [(path, attempts, given.seconds / 2, manager.Barrier(cores))] * cores, 1)
            )
        print(f"The library, with a process on each core and no enrolments: {own:.0f} verifications a second\n")
        print(
            "| Processes | Verifications a second | Of the library's | Median | 99th percentile | Judged same | Errors | Enrolled | Lost |"
        )
        print("| --- " * 9 + "|")
        for processes in sorted({1, cores}):
            load = under_load(path, processes, attempts, given)
            with Gallery(path) as gallery:
                kept = {person.id for person in gallery.people("new ") if person.photos}
            rate, (median, slowest) = (
                len(load.latencies) / given.seconds,
                1000 * np.percentile(load.latencies, (50, 99)),
            )
            same, lost = load.decisions["same"] / len(load.latencies), len(set(load.acknowledged) - kept)
            print(
                f"| {processes} | {rate:.0f} | {rate / own:.0%} | {median:.0f} ms | {slowest:.0f} ms | {same:.0%} | {dict(load.errors) or 0} | {len(load.acknowledged)} | {lost} |"
            )


if __name__ == "__main__":
    main()
