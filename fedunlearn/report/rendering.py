"""Filling the templates in. Whatever is put into one is escaped, so users' names stay text."""

from datetime import datetime

from jinja2 import DictLoader, Environment, StrictUndefined

from fedunlearn.audit.figures import FALSE_ALARM_RATE
from fedunlearn.report import layout, plots

PAGE = "report.html"

_jinja = Environment(
    loader=DictLoader({"base": layout.BASE, "parts": layout.PARTS}),
    autoescape=True,
    undefined=StrictUndefined,
)
_jinja.globals |= {"roles": plots.ROLES, "false_alarms": f"{FALSE_ALARM_RATE:.0%}"}
_jinja.filters["time"] = lambda text: f"{datetime.fromisoformat(text):%Y-%m-%d at %H:%M} UTC"
_jinja.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"


def render(template: str, **content: object) -> str:
    return _jinja.from_string(template).render(content)
