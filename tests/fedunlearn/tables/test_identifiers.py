import re

import pytest

from fedunlearn.tables import survey
from tests.banks import bank, understand, with_column, write_federation

ROWS = bank("b", 200)["nodes"]
FIRST, LAST = (
    ["Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus"],
    ["Roe", "Poe", "Doe", "Loe", "Moe", "Noe"],
)
IDENTIFIERS = {
    "contact": lambda n: f"user{n % 3}@example.org",
    "holder": lambda n: f"{FIRST[n % 7]} {LAST[n % 6]}",
    "First name": lambda n: FIRST[n % 7],
    "legacy": lambda n: f"X{n * 7919}",
    "customerId": lambda n: 1000 + 37 * (n // 2),
    "card": lambda n: 4_000_000_000 + n * 104_729,
    "position": lambda n: n + 1,
    "Unnamed: 0": lambda n: 5 * n,
    "__index_level_0__": lambda n: 5 * n,
    "": lambda n: 5 * n,
    # One person with several rows
    "customer_name": lambda n: FIRST[n % 7] + LAST[n % 2],
    "signatory": lambda n: f"{FIRST[n % 7]} {'AB'[n % 50 // 25]}. {LAST[n % 50 // 7 % 6]}",
    "customer_id": lambda n: f"C{n // 10}",
    "CUSTNO": lambda n: 7 * (n // 5),
    "payee": lambda n: f"DE89 3704 0044 0532 0130 {n // 8:02}",
    "ssn": lambda n: 1009 * (n // 3),
    "tel": lambda n: f"07700900{n // 3:03}",
}
FEATURES = {
    "age": lambda n: 18 + (n * n) % 61,
    "income": lambda n: 30_000 + n * 1237,
    "branch_id": lambda n: f"B{n % 4}",
    "HasTelephone": lambda n: n % 2,
    "product name": lambda n: FIRST[n % 3],
    "term": lambda n: f"{36 + 24 * (n % 2)} months",
    "rating": lambda n: ["A+", "A", "A-"][n % 3],
    "cholesterol_level": lambda n: 120 + (n * 7) % 190,
    "days_as_customer": lambda n: 13 * n,
    "job": lambda n: f"{FIRST[n % 7]} {LAST[n % 3]}",
    "continent": lambda n: ["EU", "NA", "AS"][n % 3],
}


def with_first_column(name, values):
    rows = with_column(ROWS, "new", values)
    nodes = [[name, *ROWS[0]], *([row[-1], *row[:-1]] for row in rows[1:])]
    return {"b": bank("b", 200) | {"nodes": nodes}}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_refused_until_it_is_ignored_or_kept(name, tmp_path):
    write_federation(tmp_path, with_first_column(name, IDENTIFIERS[name]))
    name = name or "unnamed"
    agreement, tables = understand(tmp_path)
    (problem,) = agreement.findings.problems
    assert re.search(
        f"'{name}': it looks like an identifier.*--ignore-column.*--keep-column", problem
    )
    (sent,) = [c for c in survey.survey_tables(tables["b"], 0).columns.values() if c.name == name]
    assert (sent.summary, sent.categories) == (None, [])

    ignored, kept = (understand(tmp_path, **{role: [name]})[0] for role in ("ignore", "keep"))
    assert ignored.findings.problems == kept.findings.problems == []
    assert ignored.read_as[name] == "unused: ignored" != kept.read_as[name]


@pytest.mark.parametrize("name", FEATURES)
def test_an_ordinary_column_is_not_taken_for_one(name, tmp_path):
    agreement, _ = understand(write_federation(tmp_path, with_first_column(name, FEATURES[name])))
    assert agreement.findings.problems == []
    assert agreement.read_as[name].startswith(("number", "category"))


def test_calling_a_column_a_category_does_not_let_an_identifier_through(tmp_path):
    write_federation(tmp_path, with_first_column("contact", lambda n: f"+44 7700 900{n // 4:03}"))
    assert "identifier" in understand(tmp_path, category="contact")[0].findings.problems[0]
