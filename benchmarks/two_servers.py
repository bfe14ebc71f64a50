"""Two servers on one gallery, in PostgreSQL and in SQLite; then kills; then what single operations cost.

    python benchmarks/two_servers.py [--people 100000] [--clients 32] [--seconds 12] [--enrolments 2] [--rounds 2]
        [--kills 3] [--inputs DIR]

The load is that of service.py, shared between the servers, except that those who sign up are not those who sign in.
PostgreSQL, with its default settings, and the clients run on the servers' cores.
The two databases take turns, so that other work on the machine weighs on both.
"""

import asyncio
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import numpy as np
from threadpoolctl import threadpool_limits

from common import FACEVERIFY, options, print_table
from faceverify import Gallery
from faceverify.gallery.store import location_of
from faceverify.gallery.store.postgres import PostgreSQL
from faceverify.media.samples import sample_people
from faceverify.system.workers import usable_cores
from scale import kept_gallery
from service import Load, webcam_frame

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import free_port
from postgres_cluster import Cluster


def copy_rows(path, cluster):
    """Synthetic faces have no crops to export, so their rows are copied as they are."""
    PostgreSQL(location_of(cluster.url())).create()
    with closing(sqlite3.connect(path)) as source, cluster.connect("admin") as db:
        db.execute("SET search_path = faceverify; SET session_replication_role = replica; DELETE FROM state")
        for table in ("state", "folders", "people", "uids", "faces", "crops", "names"):
            rows = source.execute(f"SELECT * FROM {table}")
            with db.cursor().copy(f"COPY {table} ({', '.join(one[0] for one in rows.description)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        for table in ("people", "faces"):
            db.execute(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
        db.execute("VACUUM ANALYZE")
        db.execute("CHECKPOINT")


def processor_seconds(*parents):
    """Of these processes and their children, with those that have ended."""
    ticks = 0
    for parent in parents:
        for pid in (parent, *Path(f"/proc/{parent}/task/{parent}/children").read_text().split()):
            with suppress(OSError):
                ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Server:
    def __init__(self, gallery):
        self.gallery, self.port = str(gallery), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        command = [*FACEVERIFY, "serve", "--port", self.port, "--workers", max(1, usable_cores() // 2)]
        environment = os.environ | {"FACEVERIFY_GALLERY": self.gallery, "FACEVERIFY_SECRET": ""}
        self.process = subprocess.Popen(list(map(str, command)), env=environment, stderr=subprocess.DEVNULL)
        self.wait_for_health()
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def warm_up(self, attempts):
        """Reading the templates, connecting and planning statements happen once, and are no part of the rate."""
        with httpx.Client(base_url=self.url, timeout=120, trust_env=False) as http, ThreadPoolExecutor(3) as pool:
            http.post("/identify", files={"photo": attempts[0][1]})
            list(pool.map(lambda one: http.post("/verify", data={"id": one[0]}, files={"a": one[1]}), attempts[:24]))

    def wait_for_health(self):
        while True:
            assert self.process.poll() is None
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health", timeout=60, trust_env=False).is_success:
                    return
            time.sleep(0.05)


def under_load(gallery, attempts, newcomers, given, database=()):
    """Verifications a second; their latencies; processor seconds for each, in all and in the database; the errors."""

    async def run(servers, loads):
        work = [load.sign_in(client) for client, load in zip(range(given.clients), itertools.cycle(loads))]
        work = asyncio.gather(*work, *(load.sign_up(given.enrolments / 2, newcomers) for load in loads))
        used = []
        for moment in (loads[0].start, loads[0].end):
            await asyncio.sleep(moment - time.perf_counter())
            ours = time.process_time() + processor_seconds(*(server.process.pid for server in servers))
            used.append(np.array([ours + (theirs := processor_seconds(*database)), theirs]))
        await work
        return used[1] - used[0]

    with Server(gallery) as one, Server(gallery) as other:
        for server in (one, other):
            server.warm_up(attempts)
        loads = [Load(server.port, attempts, given.seconds) for server in (one, other)]
        used = asyncio.run(run((one, other), loads))
    latencies = [latency for load in loads for latency in load.latencies]
    return len(latencies) / given.seconds, latencies, used / len(latencies), sum((x.errors for x in loads), Counter())


def compare(path, cluster, attempts, newcomers, given):
    runs = {"SQLite": [], "PostgreSQL": []}
    for _ in range(given.rounds):
        runs["SQLite"].append(under_load(path, attempts, newcomers, given))
        runs["PostgreSQL"].append(under_load(cluster.url(), attempts, newcomers, given, [cluster.process.pid]))
    first = None
    for name, results in runs.items():
        rates, latencies, costs, errors = zip(*results, strict=True)
        rate, (cost, in_database) = np.mean(rates), 1000 * np.mean(costs, axis=0)
        first = first or (rate, cost)
        yield [
            *(name, f"{rate:.0f}", f"{rate / first[0]:.0%}"),
            *(f"{1000 * latency:.0f} ms" for latency in np.percentile(np.concatenate(latencies), (50, 99))),
            *(
                f"{cost:.1f} ms",
                f"{in_database:.1f} ms",
                f"{first[1] / cost:.0%}",
                str(dict(sum(errors, Counter())) or 0),
            ),
        ]


def kills(cluster, photo, given):
    """Clients enrol and then update accounts without a pause, while a server and the database are killed in turn."""
    acknowledged, outcomes, recoveries, stop = {}, Counter(), [], threading.Event()

    def change(server, client):
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http:
            for account in (f"killed {client} {number}" for number in itertools.count()):
                for version, (path, more) in enumerate((("/enroll", {"force": True}), ("/people/update", {}))):
                    if stop.is_set():
                        return
                    fields, files = {"id": account, "metadata": version} | more, {"photos": photo} if more else None
                    try:
                        reply = http.post(path, data=fields, files=files)
                        outcomes[status := reply.status_code] += 1
                    except httpx.TransportError:
                        outcomes[status := "no answer"] += 1
                    if status != 200:
                        time.sleep(0.1)
                        break
                    acknowledged[account] = version

    def after_more_changes():
        wanted = outcomes[200] + 20
        while outcomes[200] < wanted:
            time.sleep(0.01)

    with ExitStack() as stack:
        servers = [stack.enter_context(Server(cluster.url())) for _ in range(2)]
        clients = [threading.Thread(target=change, args=(servers[number % 2], number)) for number in range(6)]
        for client in clients:
            client.start()
        for turn in range(given.kills):
            after_more_changes()
            servers[turn % 2].__exit__()
            servers[turn % 2].__enter__()
            after_more_changes()
            cluster.crash(signal.SIGKILL)
            cluster.start()
            back = time.perf_counter()
            for server in servers:
                server.wait_for_health()
            recoveries.append(time.perf_counter() - back)
        after_more_changes()
        stop.set()
        for client in clients:
            client.join()
    with Gallery(cluster.url()) as gallery:
        kept = {person.id: person for person in gallery.people("killed ")}
    lost = [one for one, version in acknowledged.items() if one not in kept or kept[one].metadata < version]
    print(f"{given.kills} kills of a server and {given.kills} of the database. Replies: {dict(outcomes)}.")
    print(f"Lost: {len(lost)} of {len(acknowledged)} acknowledged accounts.", end=" ")
    print(f"Half made: {sum(not person.photos for person in kept.values())}.")
    print(f"Both servers were healthy at most {max(recoveries):.2f} s after the database was back.\n")


def costs(cluster, frames):
    """Without the work on the photo, which does not grow with the gallery."""

    def cost(title, times, call):
        before = time.process_time(), processor_seconds(cluster.process.pid)
        for number in range(times):
            call(number)
        used = time.process_time() - before[0], processor_seconds(cluster.process.pid) - before[1]
        return [title, *(f"{1000 * seconds / times:,.1f} ms" for seconds in used)]

    with Gallery(cluster.url(), workers=1) as gallery, threadpool_limits(1):
        probe, new = (gallery.pipeline.analyse(frames[account][1], None) for account in ("user 0", "user 2"))
        yield cost("Reading every template, for the first search", 1, lambda _: gallery.identify(probe))
        yield cost("Verify", 300, lambda _: gallery.verify(probe, id="user 0"))
        yield cost("Identify", 100, lambda _: gallery.identify(probe))
        yield cost("Search for a duplicate", 50, lambda _: gallery.enroll(None, new, id="refused"))
        yield cost("Store an account", 50, lambda number: gallery.enroll(None, new, id=f"one {number}", force=True))
        yield cost("Forget", 3, lambda number: gallery.forget(id=f"one {number}"))


def main():
    sizes = {"people": 100_000, "clients": 32, "seconds": 12.0, "enrolments": 2.0, "rounds": 2, "kills": 3}
    given = options(__doc__, optional="inputs", **sizes)
    frames = {f"user {number}": list(map(webcam_frame, theirs[:4])) for number, theirs in enumerate(sample_people())}
    newcomers = [photo for _ in range(6) for photo in frames.popitem()[1]]
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        path = shutil.copy(kept_gallery(given.inputs or Path(folder), 0, given.people), Path(folder) / "gallery.db")
        with Gallery(path) as gallery:
            accounts = [one for one in frames if gallery.enroll(None, frames[one][0], id=one, force=True)[0].enrolled]
            people, crop = gallery.info().people, len(gallery.crop(gallery.faces_of(id=accounts[0])[0].face))
        copy_rows(path, cluster)
        with cluster.connect() as db:
            ((size,),) = db.execute("SELECT pg_database_size('faces')")
        print(f"{people:,} people, {given.clients} clients, {usable_cores()} cores")
        print(f"PostgreSQL holds {size / people:,.0f} bytes a person, without the crop of about {crop:,}\n")
        attempts = [(account, photo) for account in accounts for photo in frames[account][1:]]
        columns = ["Verifications a second", "Of SQLite's", "Median", "99th percentile", "Processor time each"]
        rows = compare(path, cluster, attempts, newcomers, given)
        print_table(["Database", *columns, "Of that in PostgreSQL", "Rate by processor time", "Errors"], rows)
        print_table(["Processor time", "In the server", "In PostgreSQL"], costs(cluster, frames))
        kills(cluster, newcomers[0], given)


if __name__ == "__main__":
    main()
