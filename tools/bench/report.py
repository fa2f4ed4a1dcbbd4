"""Rows, their targets and verdicts, and the table."""

from __future__ import annotations

import contextlib
import math
import subprocess
from dataclasses import asdict, dataclass, field
from typing import Any, Callable, Iterator

Unit = Callable[[float], str]


class Unavailable(Exception):
    """This machine cannot measure the row."""


class Failure(Exception):
    """A program failed, or gave a wrong byte."""


def digits(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else f"{value:.0f}"


def scaled(step: int, *names: str) -> Unit:
    def unit(value: float) -> str:
        power = min(int(math.log2(max(value, 1)) / math.log2(step)), len(names) - 1)
        return f"{digits(value / step**power)} {names[power]}"

    return unit


def percent(value: float) -> str:
    return f"{digits(100 * value)}%"


def times(value: float) -> str:
    return f"{digits(value)}x"


RATE = scaled(1000, "B/s", "kB/s", "MB/s", "GB/s")
SIZE = scaled(1024, "B", "KiB", "MiB", "GiB")
MICROSECONDS = scaled(1000, "us", "ms", "s")
PER_SECOND = scaled(1000, "/s", "k/s", "M/s")


@dataclass(frozen=True)
class Target:
    limit: float
    aim: float | None
    unit: Unit
    upper: bool

    def verdict(self, value: float) -> str:
        def reaches(mark: float) -> bool:
            return value <= mark if self.upper else value >= mark

        if not reaches(self.limit):
            return "MISSED"
        return "aim met" if self.aim is not None and reaches(self.aim) else "met"

    def __str__(self) -> str:
        aim = "" if self.aim is None else f" ({self.unit(self.aim)})"
        return f"{'<=' if self.upper else '>='} {self.unit(self.limit)}{aim}"


def at_least(limit: float, aim: float | None = None, unit: Unit = percent) -> Target:
    return Target(limit, aim, unit, upper=False)


def at_most(limit: float, aim: float | None = None, unit: Unit = percent) -> Target:
    return Target(limit, aim, unit, upper=True)


@dataclass
class Row:
    section: str
    name: str
    target: str
    verdict: str = ""
    value: float | None = None
    detail: str = ""

    def compare(self, ours: float, baseline: float, unit: Unit = RATE) -> None:
        self.value = ours / baseline
        self.detail = f"{unit(ours)} against {unit(baseline)}"


@dataclass
class Report:
    """Prints each row as it is measured, so that a run which is cut short has still said something."""

    section: str = ""
    machine: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    series: dict[str, Any] = field(default_factory=dict)

    def begin(self, section: str, title: str) -> None:
        self.section = section
        print(f"\n{section}: {title}", flush=True)

    @staticmethod
    def print_line(name: str, result: str, target: str, verdict: str, detail: str) -> None:
        print(f"  {name:58}{result:>11}  {target:20}{verdict:9}{detail}".rstrip(), flush=True)

    @contextlib.contextmanager
    def row(self, name: str, target: Target | None = None) -> Iterator[Row]:
        """The block sets the row's value; a row with no target only informs."""
        row, result = Row(self.section, name, str(target or "")), ""
        try:
            yield row
        except Unavailable as reason:
            row.verdict, row.value, row.detail = "skipped", None, str(reason)
        except (Failure, OSError, subprocess.TimeoutExpired) as reason:
            row.verdict, row.value, row.detail = "FAILED", None, str(reason)
        if row.value is not None:
            row.verdict = target.verdict(row.value) if target else ""
            result = target.unit(row.value) if target else times(row.value)
        self.rows.append(row)
        self.print_line(name, result, row.target, row.verdict, row.detail)

    def count(self, *verdicts: str) -> int:
        return sum(row.verdict in verdicts for row in self.rows)

    def as_json(self) -> dict[str, Any]:
        rows = [asdict(row) for row in self.rows]
        return {"version": 1, "machine": self.machine, "rows": rows, "series": self.series}
