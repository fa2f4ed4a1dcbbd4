"""Whether the GPU's time depends on secrets: by the SM's cycles, and by Nsight Compute's counters.

Usage: tests/timing/gpu.py BUILD    on a tree that `make gpu-timing-programs` has built. Nothing else may use the GPU.
Each method runs on the kernel's own tables, and on a leaky one that it must catch. Reports go to BUILD/*.log.
"""

import csv
import subprocess
import sys
from pathlib import Path

CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"
ACCESSES = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"

# The counter also takes in lookups that wait for the text on its way through the L1 cache. Those differ from one launch
# to the next, and come to 3% where slices leave few lookups. The leaky table has 37% or more.
STRAY_CONFLICTS = 0.05


def output_of(command, log):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    log.write_text(result.stdout + result.stderr)
    if result.returncode != 0:
        sys.exit(f"{command[0]} exited {result.returncode}; see {log}")
    return result.stdout.splitlines()


def leaks_by_cycles(program):
    return [line.endswith("LEAKS") for line in output_of([program], program.with_suffix(".cycles.log"))]


def differ(zeros, random):
    conflicting = any(run[CONFLICTS] > STRAY_CONFLICTS * run[ACCESSES] for run in (zeros, random))
    return conflicting or zeros[INSTRUCTIONS] != random[INSTRUCTIONS]


def leaks_by_counters(program):
    metrics = (CONFLICTS, ACCESSES, INSTRUCTIONS)
    options = ["--clock-control", "none", "--cache-control", "none", "--csv", "--page", "raw"]
    command = ["ncu", *options, "--metrics", ",".join(metrics), program, "--once"]
    lines = output_of(command, program.with_suffix(".counters.log"))
    _units, *rows = csv.DictReader(line for line in lines if line.startswith('"'))
    runs = [{metric: int(row[metric].replace(",", "")) for metric in metrics} for row in rows]
    return [differ(zeros, random) for zeros, random in zip(runs[::2], runs[1::2])]


def main():
    build, passed = Path(sys.argv[1]).resolve(), True
    # Over a long run of counters a leaky table's delays average out, so cycles need not catch every case.
    for method, leaks, share_to_catch in (("cycles", leaks_by_cycles, 0.75), ("counters", leaks_by_counters, 1)):
        own, control = leaks(build / "gpu-timing"), leaks(build / "gpu-timing-leaky")
        good = len(own) > 0 and not any(own) and sum(control) >= share_to_catch * len(own)
        verdict = "PASS" if good else "FAIL"
        print(f"{verdict} by {method}: {sum(own)} of {len(own)} cases leak, and {sum(control)} with the leaky table")
        passed = passed and good
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
