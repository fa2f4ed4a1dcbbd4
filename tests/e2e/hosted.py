"""For tests in which the machine's own Python or openssl loads what was built."""

import os
import sys
import unittest

from harness import BUILD, EMULATOR, ROOT

LIBRARY = BUILD / "libgostd.so"
PACKAGE = ROOT / "tools/python"


def require_loadable():
    if EMULATOR:
        raise unittest.SkipTest("this machine's programs cannot load a library built for another")
    if b"__asan_init" in LIBRARY.read_bytes() and "asan" not in os.environ.get("LD_PRELOAD", ""):
        raise unittest.SkipTest("a library built with AddressSanitizer loads only into a program that has it")


def import_gostd():
    """The checkout's Python package, which loads the built library on first use."""
    os.environ["GOSTD_LIBRARY"] = str(LIBRARY)
    sys.path.insert(0, str(PACKAGE))
    return __import__("gostd")


def seal_key(name, file):
    """A row of the configuration's `keys`, with which this user may seal and open."""
    return {"name": name, "file": file, "use": "seal", "allow": {"seal": [os.getuid()], "open": [os.getuid()]}}
