"""Dates as cameras and programs write them."""

import re
from datetime import datetime, timedelta

_TIME = r"(?:[T ]+(\d\d?)[:.](\d\d?)(?:[:.](\d\d?))?)?"
# EXIF leaves blank what is not known. Anything else after a year or a month is a date in some other form.
_DATE = re.compile(rf"\s*(\d{{4}})(?:[-:/.] ?(\d\d?)(?:[-:/.] ?(\d\d?)(?!\d){_TIME})?)?(?(3)|[\s:\0]*$)")
# As phones, messengers and screenshot tools name files: a day with or without separators, then perhaps a time.
_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)([01]\d)\2([0-3]\d)"
    r"(?:(?:[-_ T]| at | um | à )?([0-2]\d|\d(?=\.))([-_.]?)([0-5]\d)\6([0-5]\d)\d{0,3}(?:\s?([AP]M)\b)?)?(?!\d)"
)
_RANDOM_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-|(?=\d*[a-f])[0-9a-f]{20}|\d{6,}_\d{9,}_\d{9,}", re.I)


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


def time_in_name(name: str) -> str | None:
    """As `iso_time`, from a name such as IMG-20190704-WA0033.jpg. Digits in a random identifier are no date."""
    for match in () if _RANDOM_NAME.search(name) else _IN_NAME.finditer(name):
        year, _, month, day, hour, _, minute, second, half = match.groups()
        hours = int(hour or 0) % 12 + 12 * (half == "PM") if half else int(hour or 0)
        time = iso_time(f"{year}-{month}-{day} {hours}:{minute or 0}:{second or 0}")
        if time and int(year) <= datetime.now().year + 1:
            return time
    return None


def are_one_moment(time: str, other: str) -> bool:
    """Whether two `iso_time`s may differ by their time zones alone."""
    return abs(datetime.fromisoformat(time) - datetime.fromisoformat(other)) < timedelta(days=1)
