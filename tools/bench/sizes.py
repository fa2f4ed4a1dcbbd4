"""Throughput against the size of a request, for the plot."""

from __future__ import annotations

import functools

from .cpu import COUNTERS
from .peer import openssl_rate
from .report import SIZE, Report
from .rig import Rig

SIZES = [4**power for power in range(3, 12)]


def sizes(rig: Rig, report: Report) -> None:
    """one client with four requests in flight, at its best size, against gost-engine"""
    curves = (
        ("GPU", "gpu", rig.gpu),
        ("CPU, all cores", "cpu", rig.cpu),
        ("CPU, one worker", "cpu", functools.partial(rig.cpu, cpu={"workers": 1})),
    )
    for algorithm in COUNTERS:
        series = report.series.setdefault("sizes", {}).setdefault(algorithm, {})
        for name, engine, start in curves:
            with report.row(f"{algorithm}, {name}") as row:
                daemon = start()
                series[name] = [(size, daemon.rate(algorithm, engine, "--size", size, seconds=0.06)) for size in SIZES]
                baseline = openssl_rate(rig, algorithm)
                series["gost-engine, bulk"] = [(SIZES[0], baseline), (SIZES[-1], baseline)]
                size, rate = max(series[name], key=lambda point: point[1])
                row.compare(rate, baseline)
                row.detail += f", at {SIZE(size)}"
