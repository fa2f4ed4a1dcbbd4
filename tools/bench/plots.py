"""The two plots, as SVG that reads well on a light or a dark page."""

from __future__ import annotations

import math
from html import escape
from pathlib import Path
from typing import Any, Iterable

from .report import RATE, SIZE

WIDTH = 900
STYLE = """text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 } .head { font-weight: 600 } .faint { fill: #59636e; font-size: 12px }
.grid { stroke: #e2e6ea } polyline { fill: none; stroke-width: 2.2; stroke-linejoin: round }"""
BLUE, ORANGE, GREEN, GREY = "#0b6bcb", "#d9730d", "#1a8f5c", "#7d8590"
CURVES = {"GPU": BLUE, "CPU, all cores": ORANGE, "CPU, one worker": GREEN, "gost-engine, bulk": GREY}
GROUPS = {
    "copy": ("Copies", BLUE),
    "access": ("Access to global memory", ORANGE),
    "transpose": ("Matrix transpose", GREY),
    "cipher": ("GOST 28147-89, by where its tables lie", GREEN),
}


class LogAxis:
    def __init__(self, low: float, high: float, start: float, end: float) -> None:
        self.low, self.high, self.start, self.end = low, high, start, end

    @classmethod
    def of_decades(cls, values: list[float], start: float, end: float) -> LogAxis:
        low, high = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1
        return cls(10**low, 10**high, start, end)

    def __call__(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self, factor: int) -> list[float]:
        return [self.low * factor**step for step in range(round(math.log(self.high / self.low, factor)) + 1)]


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def grid_line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="grid" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:g}" height="{height}" rx="2" fill="{colour}"/>'


def page(height: int, title: str, subtitle: str, parts: Iterable[str]) -> str:
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        box(0, 0, WIDTH, height, "#fff"),
        text(20, 28, title, "title"),
        text(20, 47, subtitle, "faint"),
    ]
    return "\n".join([*head, *parts, "</svg>\n"])


def panel(name: str, curves: Any, left: int, width: int, y: LogAxis) -> Iterable[str]:
    sizes = [size for points in curves.values() for size, _ in points]
    x = LogAxis(min(sizes), max(sizes), left, left + width)
    yield text(left, y.end - 10, name, "head")
    for rate in y.ticks(10):
        yield grid_line(x.start, y(rate), x.end, y(rate))
        yield text(left - 8, y(rate) + 4, RATE(rate), "faint", "end")
    for size in x.ticks(16):
        yield grid_line(x(size), y.start, x(size), y.end)
        yield text(x(size), y.start + 18, SIZE(size), "faint", "middle")
    for curve, points in curves.items():
        yield f'<polyline stroke="{CURVES[curve]}" points="{" ".join(f"{x(a)},{y(b)}" for a, b in points)}"/>'


def plot_sizes(series: Any, machine: str) -> str:
    rates = [rate for curves in series.values() for points in curves.values() for _, rate in points]
    y, step = LogAxis.of_decades(rates, 380, 90), (WIDTH - 10) // len(series)
    parts: list[str] = []
    for index, (algorithm, curves) in enumerate(series.items()):
        parts += panel(algorithm, curves, 85 + index * step, step - 105, y)
    for index, name in enumerate(name for name in CURVES if any(name in curves for curves in series.values())):
        parts += [box(85 + 170 * index, 421, 22, 4, CURVES[name]), text(113 + 170 * index, 427, name)]
    return page(
        445, "Throughput against the size of a request", f"One client, four requests in flight. {machine}", parts
    )


def plot_paths(results: Any, machine: str) -> str:
    x = LogAxis.of_decades([result["bytes_per_second"] for result in results], 220, WIDTH - 90)
    bars, top = [], 66
    for kind, (title, colour) in GROUPS.items():
        members = [result for result in results if result["kind"] == kind]
        if members:
            bars.append(text(20, top + 20, title, "head"))
            top += 28
        for result in members:
            end = x(result["bytes_per_second"])
            bars += [text(x.start - 8, top + 11, result["name"], "faint", "end")]
            bars += [box(x.start, top + 1, end - x.start, 12, colour)]
            bars += [text(end + 6, top + 11, RATE(result["bytes_per_second"]), "faint")]
            top += 17
    grid = [grid_line(x(rate), 90, x(rate), top + 4) for rate in x.ticks(10)]
    grid += [text(x(rate), top + 20, RATE(rate), "faint", "middle") for rate in x.ticks(10)]
    return page(top + 34, "Memory paths", f"The daemon's default round, on a log scale. {machine}", grid + bars)


def draw(results: Any, folder: Path) -> list[Path]:
    """Draws what the results have data for."""
    machine, series, plots = results["machine"]["summary"], results["series"], {}
    if sizes := {algorithm: curves for algorithm, curves in series.get("sizes", {}).items() if curves}:
        plots[folder / "throughput.svg"] = plot_sizes(sizes, machine)
    if paths := [path for path in series.get("paths", []) if path["kind"] in GROUPS and "bytes_per_second" in path]:
        plots[folder / "memory-paths.svg"] = plot_paths(paths, machine)
    for path, svg in plots.items():
        path.write_text(svg, encoding="utf-8")
    return list(plots)
