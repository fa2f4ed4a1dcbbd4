#!/usr/bin/env python3
"""Starts a private daemon and runs the built soak program against it. As root, the clients take several uids."""

import argparse
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import harness  # noqa: E402

CONFIG = {
    "pool": {"slots": 12, "slot_size": "16MiB"},
    "limits": {"clients": 512, "clients_per_user": 512},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--seconds", type=int, default=600, help="of load; the pauses between laps come on top")
    options = parser.parse_args()

    with harness.Daemon(CONFIG, gpu=options.engine == "gpu") as daemon:
        daemon.socket.chmod(0o666)
        print(daemon.log, end="", flush=True)
        command = [*harness.program("soak"), options.engine, str(options.seconds)]
        deadline = 2 * options.seconds + 5 * harness.TIMEOUT
        try:
            return subprocess.run(command, env=harness.environment(daemon.socket), timeout=deadline).returncode
        finally:
            for line in daemon.log.splitlines():
                if line.startswith(("gostd: error", "gostd: warning")):
                    print(line)


if __name__ == "__main__":
    sys.exit(main())
