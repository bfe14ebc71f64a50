"""Starting the server with safe settings, which no config file or environment variable can undo."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from faceverify import Gallery, limits
from faceverify.system.network import SameSiteOnly, check_address, is_loopback, secret_for
from faceverify.system.repeating import hourly
from faceverify_ui.app import show_app
from faceverify_ui.components import camera
from faceverify_ui.site import Site

_SETTINGS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "global.disableWidgetStateDuplicationWarning": True,  # Controls take their values from the URL.
    "logger.hideWelcomeMessage": True,  # It asks a web service for this machine's public address.
    "logger.level": "warning",
    "runner.fastReruns": False,  # A second click must not abandon an enrolment halfway.
    "runner.postScriptGC": False,
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": limits.UPLOAD_BYTES >> 20,
    "theme.dark.primaryColor": "#23a08d",
    "theme.light.primaryColor": "#147d6e",
}


def launch(gallery: Gallery, host: str, port: int, folders: Sequence[Path]) -> None:
    secret, url = secret_for(host), check_address(host, port)
    any_folder = is_loopback(host) and secret is None and not folders
    site = Site(gallery, secret, None if any_folder else [folder.resolve() for folder in folders])
    gallery.ready()
    print(f"Open {url} in your browser. Ctrl-C stops the server.", file=sys.stderr)
    guard = Middleware(SameSiteOnly, has_secret=secret is not None)
    app = st.App(
        partial(show_app, site), routes=[site.downloads.route, site.tiles.route, camera.ROUTE], middleware=[guard]
    )
    with hourly(gallery.tidy):
        app.run(config=_SETTINGS | {"server.address": host, "server.port": port})
