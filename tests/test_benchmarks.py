"""The benchmarks keep what they measure, and show nothing else."""

import math
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.cells import Cells, Choice, Failed, Figures, OverLimit
from benchmarks.harness import Bench, Environment
from benchmarks.page import cost
from benchmarks.ratings import rating_peers
from benchmarks.sizes import growth, sizes
from tests.processes import wait_until

NOTHING = Choice(rows=[])


@pytest.fixture
def cells(tmp_path):
    def start(choice=None, commit="abc", machine="here", **more):
        return Cells(tmp_path / "cells.jsonl", commit, machine, choice or Choice(), **more)

    return start


def taking(seconds, **more):
    return lambda: {"seconds": seconds, "gb": 1, **more}


def raising(error):
    def measure():
        raise error

    return measure


def test_an_interrupted_run_goes_on_where_it_stopped(cells):
    first = cells()
    first.get("mf", "10M", taking(1))
    with pytest.raises(KeyboardInterrupt):
        first.get("als", "10M", raising(KeyboardInterrupt))
    assert [cells().get(row, "10M", taking(2))["seconds"] for row in ("mf", "als")] == [1, 2]
    again = cells(Choice(again=True))
    assert [again.get("mf", "10M", taking(s))["seconds"] for s in (3, 4)] == [3, 3]


def test_only_chosen_or_needed_cells_are_measured(cells):
    chosen = cells(Choice(rows=["knn_*", "mf"], skip=["knn_user"], data=["10M"]))
    rows = "mf", "bayes_mf", "knn_item", "knn_user"
    assert [row for row in rows if chosen.get(row, "10M", taking(1))] == ["mf", "knn_item"]
    assert not chosen.get("mf", "100M", taking(1))
    assert chosen.get("mf", "100M", taking(1), needed=True)
    assert chosen.missing == {("bayes_mf", "10M"), ("knn_user", "10M")}


def test_a_cell_of_other_code_is_used_only_if_accepted_or_a_peers(cells):
    cells().get("mf", "10M", taking(1))
    cells().get("myfm", "10M", taking(9), peer=True)
    later = cells(NOTHING, commit="def")
    assert math.isnan(later.get("mf", "10M", taking(2))["seconds"])
    assert later.get("myfm", "10M", taking(2), peer=True)["seconds"] == 9
    assert cells(NOTHING, "def", accepted=["abc"]).get("mf", "10M", taking(2))["seconds"] == 1


def test_a_ratio_needs_both_times_from_this_machine(cells, tmp_path):
    def row():
        return rating_peers(Bench(tmp_path, None, cells(NOTHING))).splitlines()[-1]

    cells().get("fit: bayes_mf", "ml-1m", taking(1, fit_seconds=10, rmse=0.8))
    myfm = taking(1, fit_seconds=700, rmse=0.9)
    cells(machine="elsewhere").get("myfm", "ml-1m", myfm, peer=True)
    assert row().endswith("| not measured | 10.0 | not measured | 0.9000 | 0.8000 |")
    cells().get("myfm", "ml-1m", myfm, peer=True)
    assert row().endswith("| 700 | 10.0 | **70.0x** | 0.9000 | 0.8000 |")


def test_a_failure_is_not_kept_and_a_stopped_cell_waits_for_a_longer_limit(cells):
    run = cells(Choice(limit=60))
    assert cost(run.get("mf", "10M", raising(Failed("no")))) == "not measured"
    assert run.failed == {("mf", "10M")}
    assert cost(run.get("svd", "10M", raising(OverLimit))) == "over 60 s"
    assert cost(cells(Choice(limit=60)).get("svd", "10M", taking(90))) == "over 60 s"
    assert cost(cells(Choice(limit=99)).get("svd", "10M", taking(90))) == "90.0 s, 1.0 GB"


def test_the_table_by_size(cells, tmp_path):
    cells().get("ease", "ml-1m", taking(2))
    cells().get("ease", "10M", taking(26))
    cells().get("ease", "100M", taking(20, refused="error: ease needs about 40 GB"))
    assert (
        "| `ease` | not measured | 2.00 s, 1.0 GB | 26.0 s, 1.0 GB | refused after 20 s "
        "| 13.0x, 1.0x: **over 12x** |"
    ) in sizes(Bench(tmp_path, None, cells(NOTHING)))
    small = Figures(seconds=2, gb=1)
    assert growth(small, Figures(seconds=24, gb=3)) == "12.0x, 3.0x"
    assert growth(small, Figures(over_seconds=25)) == "**over 12x**"
    assert growth(small, Figures(over_seconds=20)) == "not measured"


def test_a_process_is_measured_refused_or_stopped(tmp_path):
    def measure(code, limit=60):
        python = Path(sys.executable)
        return Environment(python.parent, tmp_path, limit).measure(python.name, "-Sc", code)

    found = measure("held = b'x' * 200_000_000; print('{\"rmse\": 0.5}')")
    assert found["rmse"] == 0.5
    assert 0.2 < found["gb"] < 0.3
    assert "refused" in measure("raise SystemExit('error: mf needs about 40.0 GB of memory')")
    with pytest.raises(Failed, match="out of memory"):
        measure("raise SystemExit('error: out of memory')")
    with pytest.raises(OverLimit):
        measure("import time; time.sleep(600)", limit=1)
    wait_until(
        lambda: not any(p.info["cwd"] == str(tmp_path) for p in psutil.process_iter(["cwd"]))
    )
