from datetime import date

import pytest

from fedunlearn.dates import read_past_date
from fedunlearn.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04",
        " 2026/3/4",
        "20260304",
        "4 March 2026",
        "Mar 4, 2026",
        "2026-03-04T23:30:00+02:00",
    ],
)
def test_a_day_may_be_spelt_in_any_way_that_has_one_reading(text):
    assert read_past_date(text) == date(2026, 3, 4)


@pytest.mark.parametrize("text", ["31.03.2026", "3/31/2026"])
def test_a_number_above_twelve_is_the_day(text):
    assert read_past_date(text) == date(2026, 3, 31)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("04/03/2026", "more than one day. Write it as 2026-03-04 or 2026-04-03"),
        ("March 2026", "more than one day"),
        ("4.3.26", "full year"),
        ("yesterday", "full year"),
        ("2026-02-30", "no date"),
        ("1926-03-31", "mistyped"),
        ("2999-01-01", "future"),
    ],
)
def test_any_other_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_past_date(text)
