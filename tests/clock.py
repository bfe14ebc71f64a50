"""Letting days pass."""

import time


def pass_days(monkeypatch, days):
    earlier = time.time
    monkeypatch.setattr(time, "time", lambda: earlier() + days * 86_400)


def set_clock(monkeypatch, moment):
    """It runs on from there. `moment` is in seconds since 1970."""
    pass_days(monkeypatch, (moment - time.time()) / 86_400)
