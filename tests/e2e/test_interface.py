"""The promise that what works with version 1 goes on working. tests/interface holds the records."""

import array
import mmap
import os
import re
import shutil
import socket
import struct
import subprocess
import sys

from harness import KEY, ROOT, TIMEOUT, TestCase, environment, program
from hosted import LIBRARY, seal_key

RECORDS = ROOT / "tests/interface"
HEADER = struct.Struct("<HHIII")  # Type, size of the fields, size of the data, error, reserved.


def lines_of(name):
    """The lines that are neither blank nor comments, with their numbers."""
    lines = enumerate((RECORDS / name).read_text().splitlines(), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


class Peer:
    """A client with no library: frames in and out, and the slot that it was last lent."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(str(path))
        self.slot = None

    def _read(self, size):
        data = b""
        while len(data) < size:
            piece, rights, _, _ = self.socket.recvmsg(size - len(data), socket.CMSG_SPACE(4))
            assert piece, "the daemon closed the connection"
            for _, _, descriptors in rights:
                (descriptor,) = array.array("i", descriptors)
                self.slot = mmap.mmap(descriptor, 0)
                os.close(descriptor)
            data += piece
        return data

    def receive(self):
        kind, fields_size, data_size, error, _ = HEADER.unpack(self._read(HEADER.size))
        return kind, error, self._read(fields_size), self._read(data_size)


class Interface(TestCase):
    def start_version1_daemon(self):
        other = self.write("other.key", KEY[::-1], 0o600)
        raw = {"name": "link", "file": self.write("link.key", KEY[1:] + b"!", 0o600), "use": "raw"}
        raw.update(algorithm="kuznyechik-ctr", allow={"raw": [os.getuid()]})
        keys = [seal_key("old", self.key_file), seal_key("new", other), raw]
        return self.start_daemon({"pool": {"slots": 1, "slot_size": "1MiB"}, "keys": keys})

    def test_the_library_exports_the_listed_symbols_and_no_others(self):
        if not shutil.which("readelf"):
            self.skipTest("no readelf (package binutils)")
        listing = subprocess.run(["readelf", "-Wd", "--dyn-syms", LIBRARY], capture_output=True, text=True, check=True)
        exported = set(re.findall(r"(?m)(?:GLOBAL|WEAK) +DEFAULT +\d+ (\S+)$", listing.stdout))
        self.assertEqual(exported, {line for _, line in lines_of("symbols")})
        self.assertIn("[libgostd.so.1]", listing.stdout)
        declared = set(re.findall(r"(?m)^\w.*?\b(gostd_\w+)\(", (ROOT / "tools/libgostd/gostd.h").read_text()))
        self.assertEqual(declared, {symbol.partition("@")[0] for symbol in exported})

    def test_the_frozen_client_works(self):
        env = environment(self.start_version1_daemon().socket)
        result = subprocess.run(program("clients/version1"), env=env, capture_output=True, text=True, timeout=TIMEOUT)
        self.assertEqual((result.returncode, result.stdout), (0, "version 1 works\n"), result.stderr)

    def test_the_recorded_conversation_is_answered(self):
        peer = Peer(self.start_version1_daemon().socket)
        self.addCleanup(peer.socket.close)
        for number, line in lines_of("conversation1"):
            verb, *words = line.split()
            where = f"conversation1, line {number}"
            if verb == ">":
                peer.socket.sendall(bytes.fromhex("".join(words)))
            elif verb == "<":
                self.check_reply(peer.receive(), *words, where)
            else:
                offset, data = int(words[0]), bytes.fromhex(words[1])
                if verb == "put":
                    peer.slot[offset : offset + len(data)] = data
                self.assertEqual(peer.slot[offset : offset + len(data)], data, where)

    def test_the_specifications_client_works(self):
        (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)
        subprocess.run([sys.executable, "-c", script], env=environment(self.start_daemon().socket), check=True)

    def check_reply(self, reply, kind, error, fields, data, where):
        self.assertEqual(reply[:2], (int(kind), int(error)), f"{where}: {reply[3]}")
        want = bytes.fromhex(fields.strip("-"))
        self.assertEqual(reply[2].ljust(len(want), b"\0")[: len(want)], want, where)
        self.assertRegex(reply[3].hex(), "^" + data.strip("-").replace("*", "(..)+") + "$", where)
