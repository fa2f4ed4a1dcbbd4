"""A client of a test's daemon that speaks the protocol by hand, under any uid, and so can do it badly."""

import array
import collections
import contextlib
import mmap
import os
import select
import socket
import struct
import unittest

import frames
from harness import TIMEOUT, wait_until

ALICE, BOB, CAROL = 61001, 61002, 61003

# GOST R 34.13-2015, A.1.2, whose key is harness.KEY.
CIPHER, IV = "kuznyechik-ctr", bytes.fromhex("1234567890abcef0")
PLAIN, SECRET = bytes.fromhex("1122334455667700ffeeddccbbaa9988"), bytes.fromhex("f195d8bec10ed1dbd57b5fa240bda1b8")
WHOLE = {"flags": frames.START | frames.LAST, "iv": IV}

Reply = collections.namedtuple("Reply", "kind error fields data")
Slot = collections.namedtuple("Slot", "number descriptor bytes")


@contextlib.contextmanager
def acting_as(uid, groups=()):
    """A socket connected meanwhile belongs to that user for good."""
    gid, own_groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups)
        os.setegid(uid)
        os.seteuid(uid)
    except OSError:
        raise unittest.SkipTest("needs root, to act as other users") from None
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(own_groups)


class Client:
    """Connected, and with `greet`, past HELLO. Its slots stay mapped when it leaves."""

    def __init__(self, daemon, uid=None, groups=(), greet=True):
        self.descriptors = array.array("i")
        if uid:
            daemon.socket.chmod(0o666)
        with acting_as(uid, groups) if uid else contextlib.nullcontext():
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(daemon.socket))
        self.socket.settimeout(TIMEOUT)
        if greet:
            self.call(frames.hello())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.leave()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def leave(self):
        self.socket.close()

    def send(self, *requests):
        self.socket.sendall(b"".join(requests))

    def flood(self, request):
        """Sends it over and over, reading nothing, until the daemon takes no more. Returns how many went whole."""
        sent = 0
        while select.select([], [self.socket], [], 0.2)[1]:
            sent += self.socket.send(request[sent % len(request) :])
            assert sent < 1 << 26, "the daemon reads without limit"
        return sent // len(request)

    def _read(self, size):
        data = b""
        while len(data) < size:
            more, rights, _, _ = self.socket.recvmsg(size - len(data), socket.CMSG_SPACE(4))
            if not more:
                raise ConnectionResetError("the daemon hung up")
            self.descriptors.frombytes(b"".join(numbers for _, _, numbers in rights))
            data += more
        return data

    def reply(self):
        kind, fields_size, data_size, error, _ = frames.HEADER.unpack(self._read(frames.HEADER.size))
        return Reply(kind, error, self._read(fields_size), self._read(data_size))

    def success(self):
        reply = self.reply()
        if reply.error:
            raise OSError(reply.error, reply.data.decode())
        return reply

    def call(self, request):
        with contextlib.suppress(BrokenPipeError):  # The reason can still be read.
            self.send(request)
        return self.success()

    def has_reply(self):
        return bool(select.select([self.socket], [], [], 0)[0])

    def is_dropped(self):
        poll = select.poll()
        poll.register(self.socket, select.POLLHUP)
        return bool(poll.poll(0))

    def take_slot(self):
        """From the reply to LEASE."""
        number, size = struct.unpack("<II", self.success().fields)
        return Slot(number, self.descriptors[-1], mmap.mmap(self.descriptors[-1], size))

    def lease(self):
        self.send(frames.lease())
        return self.take_slot()

    def status(self):
        """The fields of the daemon's, the pool's and the GPU's records; and the CPU's `requests`, as cpu_requests."""
        records = [
            dict(field.split("=", 1) for field in record.split("\0"))
            for record in self.call(frames.query("status")).data.decode().split("\0\0")[:-1]
        ]
        cpu, gpu = (record for record in records if record["record"] == "engine")
        pool = next(record for record in records if record["record"] == "pool")
        return {**gpu, **pool, **records[0], "cpu_requests": cpu["requests"]}


def wait_for_rest(daemon):
    """Until every other client, with its streams and slots, is gone."""
    with Client(daemon) as client:
        rest = {"clients": "1", "streams": "0", "leased": "0"}
        wait_until(lambda: rest.items() <= client.status().items(), "the daemon to let go of its clients")


class RudeTests:
    """For a TestCase that has self.daemon."""

    def connect(self, *arguments, **options):
        client = Client(self.daemon, *arguments, **options)
        self.addCleanup(client.__exit__)
        return client

    def assertRefused(self, error, cause, function, *arguments):
        with self.assertRaisesRegex(OSError, cause) as caught:
            function(*arguments)
        self.assertEqual(caught.exception.errno, error)

    def assertServes(self, client):
        client.call(frames.open_stream(CIPHER, IV, stream=63))
        self.assertEqual(client.call(frames.crypt(PLAIN, stream=63)).data, SECRET)
        client.call(frames.close(63))
