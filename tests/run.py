#!/usr/bin/env python3
"""Runs the Check suites in $GOSTD_BUILD/tests and the unittest modules in tests/e2e, several at once.

A PATTERN picks the tests whose name holds it. Names are unit.SUITE and e2e.MODULE.Class.test, so `unit.` picks the
Check suites, `test_crypt` a module, and `Gpu.` every end-to-end test that needs a GPU.
tests/e2e/harness.py lists the environment variables.
"""

import argparse
import collections
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path[:0] = [str(TESTS / "e2e"), str(TESTS.parent)]

import harness  # noqa: E402

SLOW_SECONDS = 10
DEADLINE_SECONDS = 15 * harness.TIMEOUT


@dataclass
class Outcome:
    passed: int = 0
    failed: list = field(default_factory=list)  # Of (name, details).
    skipped: list = field(default_factory=list)  # Of (name, reason).
    seconds: float = 0


def execute(command, env=None):
    """Returns the exit status and the output. The command gets a process group, and nothing in it outlives it."""
    with tempfile.TemporaryFile() as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd=harness.ROOT, env=env, start_new_session=True, **streams)
        execute.running.add(process)
        try:
            process.wait(DEADLINE_SECONDS)
        except subprocess.TimeoutExpired:
            log.write(f"\nstopped after {DEADLINE_SECONDS} s\n".encode())
        end_group(process)
        log.seek(0)
        return process.wait(), log.read().decode(errors="replace")


execute.running = set()


def end_group(process):
    execute.running.discard(process)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def run_suite(name):
    if not (harness.BUILD / "tests" / name).exists():
        return Outcome(failed=[(f"unit.{name}", "not built; run `make test-programs`")])
    status, output = execute(harness.program(f"tests/{name}"), {**os.environ, "CK_VERBOSITY": "normal"})
    outcome = Outcome()
    outcome.skipped = [(f"unit.{name}.{test}", why) for test, why in re.findall(r"^SKIP (.*?): (.*)$", output, re.M)]
    totals = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output)
    checks, failures, errors = map(int, totals.groups()) if totals else (0, 0, 0)
    outcome.passed = checks - failures - errors
    if status != 0 or not totals:
        outcome.failed = [(f"unit.{name}", f"exit status {status}\n{output}")] * max(failures + errors, 1)
    return outcome


def run_tests(names):
    with tempfile.NamedTemporaryFile("r") as report:
        status, output = execute([sys.executable, __file__, "--report", report.name, *names])
        if status != 0:
            return Outcome(failed=[(names[0], f"exit status {status}\n{output}")])
        return Outcome(**json.load(report))


class Tally(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.buffer = True
        self.passed = 0

    def addSuccess(self, test):
        self.passed += 1


def report_tests(names, report):
    """The other side of run_tests(). A class or module that skips itself counts once for each of its tests."""
    tally = Tally()
    unittest.defaultTestLoader.loadTestsFromNames(names).run(tally)
    outcome = Outcome(tally.passed, [(test.id(), details) for test, details in tally.errors + tally.failures])
    outcome.failed += [(test.id(), "passed, but was expected to fail") for test in tally.unexpectedSuccesses]
    for test, reason in tally.skipped:
        whole = re.fullmatch(r"setUp\w+ \((.*)\)", test.id())
        skipped = [name for name in names if name.startswith(whole[1] + ".")] if whole else [test.id()]
        outcome.skipped += [(name, reason) for name in skipped]
    Path(report).write_text(json.dumps(asdict(outcome)))


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def find_jobs(wanted):
    """Yields (name, function, argument): a job for each class of tests and each Check suite."""
    for path in sorted(TESTS.glob("e2e/test_*.py")):
        try:
            tests = list(flatten(unittest.defaultTestLoader.loadTestsFromModule(__import__(path.stem))))
        except Exception:  # Its job meets the same exception, and reports it.
            if wanted(f"e2e.{path.stem}."):
                yield f"e2e.{path.stem}", run_tests, [path.stem]
            continue
        classes = collections.defaultdict(list)
        for test in tests:
            if wanted(f"e2e.{test.id()}"):
                classes[test.id().rpartition(".")[0]].append(test.id())
        yield from ((f"e2e.{name}", run_tests, names) for name, names in classes.items())
    for path in sorted(TESTS.glob("unit/*.c")):
        if wanted(f"unit.{path.stem}"):
            yield f"unit.{path.stem}", run_suite, path.stem


def timed(function, argument):
    start = time.monotonic()
    outcome = function(argument)
    outcome.seconds = time.monotonic() - start
    return outcome


def run_jobs(jobs, width):
    outcomes = {}
    with ThreadPoolExecutor(width) as pool:
        futures = {pool.submit(timed, function, argument): name for name, function, argument in jobs}
        try:
            for future in as_completed(futures):
                outcome = outcomes[futures[future]] = future.result()
                verdict = "FAIL" if outcome.failed else "ok" if outcome.passed else "skip"
                print(f"{verdict:5}{futures[future]:60}{outcome.passed:5} passed{outcome.seconds:7.1f} s", flush=True)
                for name, details in dict.fromkeys(map(tuple, outcome.failed)):
                    print(f"\n==== {name}\n{details}", flush=True)
        finally:
            for future in futures:
                future.cancel()
            for process in list(execute.running):
                end_group(process)
    return outcomes


def summarise(outcomes):
    passed = sum(outcome.passed for outcome in outcomes.values())
    failed = [name for outcome in outcomes.values() for name, _ in outcome.failed]
    skipped = [skip for outcome in outcomes.values() for skip in outcome.skipped]
    print()
    for reason, count in collections.Counter(reason for _, reason in skipped).items():
        places = sorted({".".join(name.split(".")[:2]) for name, why in skipped if why == reason})
        print(f"skipped {count}: {reason} ({', '.join(places)})")
    for name, outcome in outcomes.items():
        if outcome.seconds > SLOW_SECONDS:
            print(f"slow: {name} took {outcome.seconds:.0f} s")
    for name in dict.fromkeys(failed):
        print(f"failed: {name}")
    print(f"{passed} passed, {len(failed)} failed, {len(skipped)} skipped")
    return 1 if failed else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN")
    parser.add_argument("-x", "--exclude", action="append", default=[], metavar="PATTERN", help="leave these out")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many at once")
    parser.add_argument("--report", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.report:
        return report_tests(options.patterns, options.report)

    def wanted(name):
        return any(part in name for part in options.patterns or [""]) and not any(x in name for x in options.exclude)

    jobs = list(find_jobs(wanted))
    if not jobs:
        parser.error("no test has such a name")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return summarise(run_jobs(jobs, options.jobs))


if __name__ == "__main__":
    sys.exit(main())
