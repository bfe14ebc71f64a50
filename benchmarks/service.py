"""The HTTP API under load, beside the library's own rate: many clients sign in while new accounts are enrolled.

    python benchmarks/service.py [--people 100000] [--clients 32] [--seconds 12] [--enrolments 2] [--inputs DIR]
        [--collections 200] [--rounds 15]

The photos are the sample portraits on 640x480 frames, as a webcam would send. The clients run on the server's cores.
Then they go round many collections, to show that the server's memory and open files stay flat.
`--inputs` and `--build` are as in scale.py.
"""

import asyncio
import io
import itertools
import json
import multiprocessing
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from common import FACEVERIFY, options, print_table
from faceverify import Gallery
from faceverify.media.samples import sample_people
from faceverify.system.workers import usable_cores
from scale import kept_gallery

WARM_UP_SECONDS = 3
COLUMNS = [
    *("Verifications a second", "Of the library's", "Median", "99th percentile"),
    *("Processor time each", "Judged same", "Errors", "Enrolments lost"),
]


def webcam_frame(portrait):
    frame, file = Image.new("RGB", (640, 480), "gray"), io.BytesIO()
    frame.paste(portrait.resize((276, 336), Image.Resampling.BICUBIC), (182, 72))
    frame.save(file, "JPEG", quality=90)
    return file.getvalue()


def library_rate(path, attempts, seconds, together):
    """Verifications a second, and processor seconds for each."""
    with Gallery(path, workers=1) as gallery:
        gallery.verify(attempts[0][1], id=attempts[0][0])
        together.wait()
        started, used = time.perf_counter(), time.process_time()
        for done, (account, photo) in enumerate(itertools.cycle(attempts), 1):
            gallery.verify(photo, id=account)
            if (elapsed := time.perf_counter() - started) > seconds:
                return done / elapsed, (time.process_time() - used) / done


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


def processor_seconds(server):
    """Of the server, its workers and the clients."""
    family = [server, *Path(f"/proc/{server}/task/{server}/children").read_text().split()]
    ticks = (int(field) for pid in family for field in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK") + time.process_time()


class Load:
    def __init__(self, port, attempts, seconds):
        self.port, self.attempts = port, attempts
        self.requests = [on_the_wire(port, "/verify", {"id": account}, {"a": photo}) for account, photo in attempts]
        self.start = time.perf_counter() + WARM_UP_SECONDS
        self.end = self.start + seconds
        self.latencies, self.decisions, self.errors, self.acknowledged = [], Counter(), Counter(), []

    async def run(self, server, clients, enrolments):
        await asyncio.gather(*map(self.sign_in, range(clients)), self.sign_up(enrolments), self.meter(server))

    async def meter(self, server):
        await asyncio.sleep(self.start - time.perf_counter())
        before = processor_seconds(server)
        await asyncio.sleep(self.end - time.perf_counter())
        self.processor_seconds = processor_seconds(server) - before

    async def sign_in(self, client):
        requests = itertools.islice(itertools.cycle(self.requests), 7 * client, None)
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with closing(writer):
            while (sent := time.perf_counter()) < self.end:
                status, reply = await exchange(reader, writer, next(requests))
                if status != 200:
                    self.errors[reply["code"]] += 1
                elif self.start < (now := time.perf_counter()) < self.end:
                    self.latencies.append(now - sent)
                    self.decisions[reply["decision"]] += 1

    async def sign_up(self, a_second, photos=()):
        """The few real faces are enrolled already, so each account is searched for, refused, and then allowed."""
        for number, photo in enumerate(itertools.cycle(photos or [photo for _, photo in self.attempts])):
            if not a_second or time.perf_counter() > self.end:
                return
            pause, account = asyncio.ensure_future(asyncio.sleep(1 / a_second)), f"new {self.port} {number}"
            for allowed in (False, True):
                fields = {"id": account, "allow_duplicate": allowed}
                request = on_the_wire(self.port, "/enroll", fields, {"photos": photo})
                reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
                with closing(writer):
                    status, reply = await exchange(reader, writer, request)
                if status != 200:
                    self.errors[reply["code"]] += 1
                elif reply[0]["enrolled"]:
                    self.acknowledged.append(account)
                    break
            await pause


@contextmanager
def serving(path, *arguments, secret=""):
    """Gives the server's process ID, and a client that is connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*FACEVERIFY, "serve", "--gallery", path, "--port", port, *arguments]
    environment = os.environ | {"FACEVERIFY_SECRET": secret, "TMPDIR": str(path.parent)}
    with (path.parent / "server.log").open("w") as log:
        server = subprocess.Popen(list(map(str, command)), stderr=log, env=environment, start_new_session=True)
    try:
        url, transport = f"http://127.0.0.1:{port}", httpx.HTTPTransport(retries=10)
        with httpx.Client(base_url=url, transport=transport, timeout=120, trust_env=False) as client:
            client.get("/health").raise_for_status()
            yield server.pid, client
    finally:
        os.killpg(server.pid, 9)  # What was acknowledged must not depend on an orderly stop.
        server.wait()


def under_load(path, processes, attempts, given):
    with serving(path, "--processes", processes) as (server, client):
        load = Load(client.base_url.port, attempts, given.seconds)
        asyncio.run(load.run(server, given.clients, given.enrolments))
    return load


def round_collections(folder, frames, given):
    """A row after each round, in which every collection is asked to identify a photo."""
    with Gallery(folder / "accounts.db") as gallery:
        for account, theirs in frames.items():
            gallery.enroll(None, theirs[0], id=account, force=True)
    secret, photos, errors = secrets.token_urlsafe(), itertools.cycle(theirs[1] for theirs in frames.values()), 0
    with serving(gallery.path, "--collections", folder / "collections", secret=secret) as (server, client):

        def post(path, token, **body):
            return client.post(path, headers={"Authorization": f"Bearer {token}"}, **body)

        keys = []
        for number in range(given.collections):
            shutil.copy(gallery.path, folder / "collections" / f"{number}.db")
            keys.append(post("/collections/key", secret, json={"collection": str(number)}).json()["key"])
        with ThreadPoolExecutor(8) as pool:
            for done in range(1, given.rounds + 1):
                replies = pool.map(lambda key, photo: post("/identify", key, files={"photo": photo}), keys, photos)
                errors += sum(reply.is_error for reply in replies)
                files = len(list(Path(f"/proc/{server}/fd").iterdir()))
                resident = int(Path(f"/proc/{server}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
                yield [f"{done * len(keys):,}", str(files), f"{resident / 1e6:.0f} MB", str(errors)]


def library_on_each_core(path, attempts, seconds):
    context, cores = multiprocessing.get_context("spawn"), usable_cores()
    with context.Manager() as manager, context.Pool(cores) as pool:
        return pool.starmap(library_rate, [(path, attempts, seconds, manager.Barrier(cores))] * cores, 1)


def figures(load, seconds, library, kept):
    count = len(load.latencies)
    yield from (f"{count / seconds:.0f}", f"{count / seconds / library:.0%}")
    yield from (f"{1000 * latency:.0f} ms" for latency in np.percentile(load.latencies, (50, 99)))
    yield from (f"{1000 * load.processor_seconds / count:.1f} ms", f"{load.decisions['same'] / count:.0%}")
    yield from (str(dict(load.errors) or 0), f"{len(set(load.acknowledged) - kept)} of {len(load.acknowledged)}")


def main():
    sizes = {"people": 100_000, "clients": 32, "seconds": 12.0, "enrolments": 2.0, "collections": 200, "rounds": 15}
    given = options(__doc__, optional="inputs", build=0, **sizes)
    frames = {f"user {number}": list(map(webcam_frame, theirs[:4])) for number, theirs in enumerate(sample_people())}
    with tempfile.TemporaryDirectory() as folder:
        path, cores = Path(folder) / "gallery.db", usable_cores()
        start = kept_gallery(given.inputs or Path(folder), 0, given.people)
        if given.build:
            return
        with Gallery(shutil.copy(start, path)) as gallery:
            accounts = [
                account
                for account in frames
                if gallery.enroll(None, frames[account][0], id=account, force=True)[0].enrolled
            ]
            print(f"{gallery.info().people:,} people, {given.clients} clients, {cores} cores")
        attempts = [(account, photo) for account in accounts for photo in frames[account][1:]]
        before = library_on_each_core(path, attempts, given.seconds / 2)
        loads = {processes: under_load(path, processes, attempts, given) for processes in sorted({1, cores})}
        rates, costs = np.mean([before, library_on_each_core(path, attempts, given.seconds / 2)], axis=0).T
        with Gallery(path) as gallery:
            kept = {person.id for person in gallery.people("new ") if person.photos}
        rounds = list(round_collections(Path(folder), frames, given))
    own = rates.sum()
    print("The library, with a process on each core and no enrolments, before and after the server:")
    print(f"{own:.0f} verifications a second, each {1000 * costs.mean():.1f} ms of processor time\n")
    rows = ([str(processes), *figures(load, given.seconds, own, kept)] for processes, load in loads.items())
    print_table(["Processes", *COLUMNS], rows)
    print(f"\nOne process with {given.collections} collections:\n")
    print_table(["Requests", "Open files", "Memory", "Errors"], rounds)


if __name__ == "__main__":
    main()
