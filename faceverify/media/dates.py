"""Dates as cameras and programs write them."""

import re
from datetime import datetime

_TIME = r"(?:[T ]+(\d\d?)[:.](\d\d?)(?:[:.](\d\d?))?)?"
# EXIF leaves blank what is not known. Anything else after a year or a month is a date in some other form.
_DATE = re.compile(rf"\s*(\d{{4}})(?:[-:/.] ?(\d\d?)(?:[-:/.] ?(\d\d?)(?!\d){_TIME})?)?(?(3)|[\s:\0]*$)")


def iso_time(written: str) -> str | None:
    """An EXIF or ISO date as "2019-07-04T13:05:00", its time zone dropped. A bare year or month is its first day."""
    if not (match := _DATE.match(written)):
        return None
    year, month, day, hour, minute, second = match.groups()
    try:
        time = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0))
    except ValueError:  # A camera whose clock was never set writes zeros.
        return None
    return time.isoformat()
