"""The container's health check. It asks /health at the port that the server was started with.

    python health.py [PID]

The server is process 1, or the child of an init whose arguments are the server's.
"""

import argparse
import sys
import urllib.request
from pathlib import Path

arguments = Path("/proc", sys.argv[1] if sys.argv[1:] else "1", "cmdline").read_text().split("\0")
options = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
options.add_argument("--port", type=int, default=8000)
port = options.parse_known_args(arguments[arguments.index("serve") :])[0].port
try:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=25)
except OSError as error:
    sys.exit(f"port {port}: {error}")
