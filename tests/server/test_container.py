"""What can be checked of the container without building it."""

import subprocess
import sys
from pathlib import Path

import pytest

from helpers import finished, free_port, is_listening, spawn, wait_until

HEALTH_CHECK = Path(__file__).parents[2] / "docker/health.py"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_health_check_follows_the_port_and_fails_with_the_gallery(tmp_path):
    server = spawn("serve", f"--port={(port := free_port())}", "--gallery", tmp_path / "gallery.db")

    def checked():
        return subprocess.run([sys.executable, HEALTH_CHECK, str(server.pid)], capture_output=True, text=True)

    try:
        wait_until(lambda: server.poll() is not None or is_listening(port))
        assert checked().returncode == 0
        (tmp_path / "gallery.db").write_bytes(b"damaged" * 999)
        failed = checked()
        assert failed.returncode == 1 and f"port {port}: HTTP Error 503" in failed.stderr
    finally:
        server.kill()
        finished(server)
