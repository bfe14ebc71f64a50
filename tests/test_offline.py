"""Nothing tries to reach the internet or keeps an ID of the machine, our dependencies included.

The test runs this file as a program in a network namespace that has only loopback, so nothing can leave it.
"""

import contextlib
import fcntl
import json
import os
import select
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from helpers import finished, free_port, is_listening, spawn, wait_until

NO_NETWORK = ["unshare", "--map-root-user", "--net"]
REPORT_SECONDS = 18  # ONNX Runtime's telemetry first reports about 14 seconds after it starts.
VERIFY = "import sys, faceverify; faceverify.verify(*sys.argv[1:]); print(flush=True); input()"


def test_no_part_calls_out_or_writes_a_device_id(ada, library, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("needs Linux's network namespaces")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    command = [*NO_NETWORK, sys.executable, __file__, tmp_path, library, *ada[:2]]
    seen = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=240).stdout)
    assert seen["ours"] == {"called": False, "files": []}
    assert seen["telemetry on"]["called"] and any("Microsoft" in name for name in seen["telemetry on"]["files"])


class Watch:
    """A home folder, and a proxy that answers nobody."""

    def __init__(self, home):
        self.home, self.proxy = home, socket.create_server(("127.0.0.1", 0))
        home.mkdir()
        address = f"http://127.0.0.1:{self.proxy.getsockname()[1]}"
        proxies = {f"{kind}_proxy": address for kind in ("http", "https", "all")} | {"no_proxy": "127.0.0.1"}
        kept = {name: os.environ[name] for name in ("PATH", "FACEVERIFY_GALLERY")}
        self.environment = (
            kept | proxies | {name.upper(): value for name, value in proxies.items()} | {"HOME": str(home)}
        )

    def seen(self):
        files = [str(path.relative_to(self.home)) for path in self.home.rglob("*") if path.is_file()]
        return {"called": bool(select.select([self.proxy], [], [], 0)[0]), "files": files}


def use_every_part(stack, root, library, a, b):
    ours, control = Watch(root / "home"), Watch(root / "control")

    def start(*command, watch=ours):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, *map(str, command)], env=watch.environment, cwd=root, **pipes)
        stack.callback(process.kill)
        return process

    start("-c", f"import onnxruntime; {VERIFY}", a, b, watch=control).stdout.readline()
    start("-c", VERIFY, a, b).stdout.readline()
    api, ui, scheduler = ports = [free_port() for _ in range(3)]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start("-m", "faceverify", "serve", "--port", api)
    start("-m", "faceverify", "ui", "--port", ui)
    start("-m", "dask", "scheduler", "--port", scheduler, *local)
    wait_until(lambda: all(map(is_listening, ports)))
    start("-m", "dask", "worker", cluster := f"tcp://127.0.0.1:{scheduler}", "--nthreads", 1, "--no-nanny", *local)
    photos = {"a": Path(a).read_bytes(), "b": Path(b).read_bytes()}
    assert httpx.post(f"http://127.0.0.1:{api}/verify", files=photos, trust_env=False, timeout=60).json()["decision"]
    assert httpx.get(f"http://127.0.0.1:{ui}", trust_env=False, timeout=60).is_success
    for arguments in (["verify", a, b], ["index", library, "--cluster", cluster]):
        assert finished(spawn(*arguments, env=ours.environment)).code == 0
    time.sleep(REPORT_SECONDS)
    return {"ours": ours.seen(), "telemetry on": control.seen()}


if __name__ == "__main__":
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: bring loopback up
    with contextlib.ExitStack() as processes:
        print(json.dumps(use_every_part(processes, Path(sys.argv[1]), *sys.argv[2:])))
