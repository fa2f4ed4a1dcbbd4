"""The ciphers on one core, and the OpenSSL provider."""

from __future__ import annotations

from .peer import ENGINE, openssl_rate
from .report import Failure, Report, Unavailable, at_least, times
from .rig import MIB, Rig, service_path

COUNTERS = ("magma-ctr", "kuznyechik-ctr")
SERIAL = ("gost89", "gost89-cbc", "magma-cbc", "kuznyechik-cbc", "kuznyechik-cfb", "kuznyechik-ofb")
MACS = ("gost-mac", "gost-mac-12", "magma-mac", "kuznyechik-mac")
PATHS = [service_path("cpu", name, "256KiB", 15) for name in (*COUNTERS, "kuznyechik-mgm", *SERIAL, *MACS)]

# For each implementation: what it must reach, and the aim, for each of COUNTERS.
COUNTER_TARGETS = {
    "gfni": (at_least(65, 90, times), at_least(25, 40, times)),
    "avx512": (at_least(50, unit=times), at_least(20, unit=times)),
    "avx2": (at_least(15, unit=times), at_least(5, unit=times)),
    "neon": (None, None),
}


def one_core(rig: Rig, algorithm: str, implementation: str = "auto") -> float:
    try:
        daemon = rig.cpu(cpu={"implementation": implementation}, benchmark={"paths": PATHS})
    except Failure as failure:
        if implementation in str(failure):
            raise Unavailable(f"this CPU cannot run {implementation}") from None
        raise
    return daemon.path_rate(f"cpu:{algorithm}")


def ciphers(rig: Rig, report: Report) -> None:
    """one core, against gost-engine"""
    for implementation, targets in COUNTER_TARGETS.items():
        for algorithm, target in zip(COUNTERS, targets):
            with report.row(f"{algorithm}, {implementation}", target) as row:
                row.compare(one_core(rig, algorithm, implementation), openssl_rate(rig, algorithm))
    with report.row("kuznyechik-mgm, against our own CTR", at_least(0.35)) as row:
        row.compare(one_core(rig, "kuznyechik-mgm"), one_core(rig, "kuznyechik-ctr"))
    for algorithm in (*SERIAL, *MACS):
        with report.row(f"{algorithm}, serial", at_least(1, unit=times)) as row:
            row.compare(one_core(rig, algorithm), openssl_rate(rig, algorithm))


def provider(rig: Rig, report: Report) -> None:
    """`openssl enc` through our provider, against gost-engine"""
    modules = rig.build / "ossl-modules"
    ours = ("-provider-path", modules, "-provider", "gostd", "-provider", "default")
    for algorithm in COUNTERS:
        for name, buffer, limit in (("-bufsize 1048576", ("-bufsize", MIB), 5), ("default buffer", (), 1)):
            with report.row(f"{algorithm}, {name}", at_least(limit, unit=times)) as row:
                if not (modules / "gostd.so").exists():
                    raise Unavailable("the provider is not built; it needs OpenSSL 3's headers")
                rate = openssl_rate(rig, algorithm, ours + buffer, 32 * MIB)
                row.compare(rate, openssl_rate(rig, algorithm, ENGINE + buffer))
