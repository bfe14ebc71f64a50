"""The headings under which a grid lists pictures by date."""

import calendar
from collections.abc import Callable, Iterable

_LEAST_A_MONTH = 8  # with fewer pictures, most rows would be nearly empty


def headings(dates: Iterable[str | None]) -> Callable[[str | None], str]:
    """Gives each of these dates its month, or its year where the months hold few pictures."""
    months = [date[:7] for date in dates if date]
    by_month = len(months) >= _LEAST_A_MONTH * len(set(months))
    titles = {one: f"{calendar.month_name[int(one[5:])]} " * by_month + one[:4] for one in set(months)}
    return lambda date: titles[date[:7]] if date else "No date" if titles else ""
