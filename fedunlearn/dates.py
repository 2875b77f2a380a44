"""A date as a person types it."""

import re
from datetime import date, datetime, timedelta

from dateutil import parser

from fedunlearn.errors import InputError


def read_past_date(text: str) -> date:
    """Refuse a date that could be two, that lacks a part, or that is still to come."""
    if not re.search(r"\d{4}", text):
        raise InputError(f"{text!r} is no date with a full year. Write it as 2026-03-31.")
    year_leads = re.match(r"\s*\d{4}", text)
    try:
        readings = {
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for day_first in ((False,) if year_leads else (False, True))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # to show a missing part
        }
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is no date. Write it as 2026-03-31.") from None
    if len(readings) > 1:
        is_whole = len(re.findall(r"\d+", text)) == 3
        days = " or ".join(map(str, sorted(readings))) if is_whole else "2026-03-31"
        raise InputError(f"{text!r} can be more than one day. Write it as {days}.")
    (day,) = readings
    if day > date.today() + timedelta(days=1):  # it is tomorrow already somewhere
        raise InputError(f"{text!r} is in the future.")
    if day.year < 2000:
        raise InputError(f"{text!r} is before 2000. Is the year mistyped?")
    return day
