"""Measured cells, kept in the work folder so that an interrupted benchmark loses nothing.

A cell is one row of work on one data set. Tables ask for their cells, and get the kept ones where
these still hold: on this machine and, for our own code, at this commit.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path


class Figures(dict):
    """Figures by name. One that was not measured is NaN, as is whatever is computed from it."""

    def __missing__(self, name: str) -> float:
        return math.nan


class Failed(Exception):
    """A contender ended with an error."""


class OverLimit(Exception):
    """A contender was stopped at the time limit."""


@dataclass
class Cell:
    row: str
    data: str
    commit: str | None  # none for a peer, whose figures do not depend on our code
    machine: str
    figures: dict


@dataclass
class Choice:
    """Which cells to measure. Rows are named by patterns such as `knn_*`."""

    rows: Sequence[str] = ("*",)
    skip: Sequence[str] = ()
    data: Sequence[str] = ()  # all, if empty
    again: bool = False  # even if they are kept
    limit: float = math.inf  # seconds for one process

    def wants(self, row: str, data: str) -> bool:
        def among(patterns):
            return any(fnmatchcase(row, pattern) for pattern in patterns)

        return among(self.rows) and not among(self.skip) and (not self.data or data in self.data)


@dataclass
class Cells:
    """The file of cells, with a line of JSON for each. The last that holds counts."""

    path: Path
    commit: str
    machine: str
    choice: Choice
    accepted: Sequence[str] = ()  # earlier commits whose cells are to count too
    used: list[Cell] = field(default_factory=list)
    missing: set[tuple[str, str]] = field(default_factory=set)
    failed: set[tuple[str, str]] = field(default_factory=set)
    _tried: set[tuple[str, str]] = field(default_factory=set)

    def get(
        self,
        row: str,
        data: str,
        measure: Callable[[], dict],
        *,
        peer: bool = False,
        timed: bool = True,
        needed: bool = False,
    ) -> Figures:
        """A cell's figures, measured now if it is chosen or `needed`, and is not kept.

        One that is not `timed` may come from any machine, so read only its scores.
        """
        cell, chosen = self._kept(row, data, timed), self.choice.wants(row, data)
        lacking = cell is None or cell.figures.get("over_seconds", math.inf) < self.choice.limit
        due = (chosen or needed) if lacking else (chosen and self.choice.again)
        if due and (row, data) not in self._tried:
            cell = self._measure(row, data, measure, peer)
        if cell is None:
            self.missing.add((row, data))
            return Figures()
        self.missing.discard((row, data))
        if timed:
            self.used.append(cell)
        return Figures(cell.figures)

    def _kept(self, row: str, data: str, timed: bool) -> Cell | None:
        lines = self.path.read_text("utf-8").splitlines() if self.path.exists() else []
        for line in reversed(lines):
            cell = Cell(**json.loads(line))
            if (
                (cell.row, cell.data) == (row, data)
                and cell.commit in (None, self.commit, *self.accepted)
                and (cell.machine == self.machine or not timed)
            ):
                return cell
        return None

    def _measure(self, row: str, data: str, measure: Callable[[], dict], peer: bool) -> Cell | None:
        self._tried.add((row, data))
        print(f"{row} on {data}", flush=True)
        try:
            figures = measure()
        except OverLimit:
            figures = {"over_seconds": self.choice.limit}
        except Failed as error:
            print(f"FAILED: {error}", flush=True)
            self.failed.add((row, data))
            return None
        cell = Cell(row, data, None if peer else self.commit, self.machine, figures)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(cell)) + "\n")
        return cell
