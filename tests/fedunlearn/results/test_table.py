from fedunlearn.results.table import format_table


def row(method, seed, accuracy, seconds, asr=0.9):
    fixed = {"dataset": "g", "guarantee": "exact", "rounds": 4, "prepare_seconds": 0, "bytes": 3e6}
    return fixed | {
        "method": method,
        "seed": seed,
        "accuracy": accuracy,
        "asr": asr,
        "seconds": seconds,
    }


def cells(table, method):
    line = next(line for line in table.splitlines() if line.startswith(f"| {method} "))
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_the_table_has_means_spreads_and_speed_ups():
    rows = [row("retrain", 0, 0.8, 9), row("retrain", 1, 0.8, 11)]
    table = format_table([*rows, row("regen", 0, 0.7, 2), row("regen", 1, 0.9, 3)])
    _, _, accuracy, *_, megabytes, speed_up = cells(table, "regen")
    assert (accuracy, megabytes, speed_up) == ("0.800 ± 0.141", "3", "4.0x")


def test_the_table_says_what_its_figures_cannot_show():
    rows = [row("none", 0, 0.8, 1, asr=0.1), row("none", 1, 0.8, 1, asr=None), row("a", 0, 0.8, 1)]
    table = format_table(rows)
    assert "a failed on 1 of the seeds" in table
    assert "asr says little" in table
