"""The Python package's sealed files."""

import errno
import io
import os
import tarfile

from harness import KEY, DaemonTestCase, random_bytes
from hosted import import_gostd, require_loadable, seal_key

gostd = import_gostd()
CHUNK, HEADER = 65504, 8192
DATA = random_bytes(5 * CHUNK + 17)


class Sealed(DaemonTestCase):
    def setUp(self):
        require_loadable()
        super().setUp()
        self.gostd = gostd.Connection(self.daemon.socket)
        self.addCleanup(self.gostd.close)
        self.path = self.folder / "sealed"

    def seal(self, data, place=None):
        with self.gostd.open(place or self.path, "wb", key=KEY) as file:
            self.assertEqual(file.write(data), len(data))

    def read(self, place=None):
        with self.gostd.open(place or self.path, key=KEY) as file:
            return file.read()

    def test_files_pass_both_ways_with_gostctl(self):
        for data in (b"", b"x", DATA):
            self.seal(data)
            self.assertSameBytes(self.daemon.gostctl("open", "--key-file", self.key_file, "-i", self.path).stdout, data)
            sealed = self.daemon.gostctl("seal", "--key-file", self.key_file, input=data).stdout
            self.assertSameBytes(self.read(io.BytesIO(sealed)), data)

    def test_a_reader_seeks(self):
        self.seal(DATA)
        with self.gostd.open(self.path, key=KEY) as file:
            self.assertEqual(file.seek(-5, os.SEEK_END), len(DATA) - 5)
            self.assertEqual(file.read(), DATA[-5:])
            file.seek(CHUNK - 3)
            self.assertEqual(file.read(10), DATA[CHUNK - 3 : CHUNK + 7])
            self.assertEqual(file.seek(2 * CHUNK, os.SEEK_CUR), 3 * CHUNK + 7)
            self.assertEqual(file.read(1), DATA[3 * CHUNK + 7 :][:1])
            self.assertRaises(ValueError, file.seek, -1)
        self.assertRaises(ValueError, file.read)

    def test_tarfile_and_text_work_on_top(self):
        with self.gostd.open(self.path, "xb", key=KEY) as file, tarfile.open(fileobj=file, mode="w") as tar:
            tar.add(self.write("member", DATA), "member")
        with self.gostd.open(self.path, key=KEY) as file, tarfile.open(fileobj=file) as tar:
            self.assertSameBytes(tar.extractfile("member").read(), DATA)
        self.assertRaises(FileExistsError, self.gostd.open, self.path, "xb", key=KEY)

        with io.TextIOWrapper(self.gostd.open(self.path, "wb", key=KEY), "utf-8") as text:
            text.write("один\nдва\n")
        with io.TextIOWrapper(self.gostd.open(self.path, key=KEY), "utf-8") as text:
            self.assertEqual(list(text), ["один\n", "два\n"])

    def test_what_is_flushed_comes_out_of_a_pipe(self):
        source, sink = os.pipe()
        with open(source, "rb") as source, open(sink, "wb") as sink:
            with self.gostd.open(sink, "wb", key=KEY) as writer:
                writer.write(b"first line\n")
                writer.flush()
                reader = self.gostd.open(source, key=KEY)
                self.assertEqual(reader.readline(), b"first line\n")
            sink.close()
            with reader:
                self.assertEqual((reader.seekable(), reader.read()), (False, b""))

    def test_an_exception_keeps_the_earlier_file(self):
        self.seal(b"earlier")
        self.path.chmod(0o640)
        with self.assertRaises(KeyboardInterrupt), self.gostd.open(self.path, "wb", key=KEY) as file:
            file.write(DATA)
            raise KeyboardInterrupt
        self.assertRaises(gostd.BadKeyError, self.gostd.open, self.path, "wb", key_name="absent")
        self.assertEqual((self.read(), os.listdir(self.folder)), (b"earlier", ["sealed"]))
        self.seal(b"later")
        self.assertEqual((self.read(), self.path.stat().st_mode & 0o777), (b"later", 0o640))

    def test_a_refused_key_leaves_no_new_file(self):
        self.assertRaises(gostd.BadKeyError, self.gostd.open, self.path, "xb", key_name="absent")
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_dropped_writer_never_opens_as_whole(self):
        file = self.gostd.open(self.path, "xb", key=KEY)
        file.write(b"half")
        file.flush()
        with self.assertWarnsRegex(RuntimeWarning, "no end mark"):
            del file
        self.assertRaises(gostd.AuthenticationError, self.read)
        self.assertFalse(gostd.inspect(self.path).has_end)
        self.assertEqual(list(self.gostd.salvage(self.path, key=KEY)), [(0, b"half")])

    def test_damage_is_an_exception_and_the_rest_can_be_salvaged(self):
        self.seal(DATA)
        damaged = bytearray(self.path.read_bytes())
        damaged[HEADER + 2 * 65536 + 100] ^= 1
        self.assertRaises(gostd.AuthenticationError, self.read, io.BytesIO(damaged))
        rebuilt = bytearray(len(DATA))
        for offset, data in self.gostd.salvage(io.BytesIO(damaged), key=KEY):
            rebuilt[offset : offset + len(data)] = data
        self.assertSameBytes(rebuilt, DATA[: 2 * CHUNK] + bytes(CHUNK) + DATA[3 * CHUNK :])
        self.assertRaises(gostd.BadKeyError, self.gostd.open, self.path, key=KEY[::-1])

    def test_the_files_own_exception_comes_through(self):
        with self.assertRaises(OSError) as caught, open("/dev/full", "wb", buffering=0) as full:
            self.seal(DATA, full)
        self.assertEqual(caught.exception.errno, errno.ENOSPC)
        self.assertRaisesRegex(ValueError, "binary", self.read, io.StringIO("text"))

    def test_named_keys_rekey_and_inspect(self):
        other = self.write("../other.key", KEY[::-1], 0o600)
        daemon = self.start_daemon({"keys": [seal_key("old", self.key_file), seal_key("new", other)]})
        with gostd.Connection(daemon.socket) as connection:
            with connection.open(self.path, "wb", key_name="old") as file:
                file.write(DATA)
            before = gostd.inspect(self.path)
            connection.rekey(self.path, "new")
            with connection.open(self.path) as file:
                self.assertSameBytes(file.read(), DATA)
        self.assertEqual(before[:4], (1, True, len(DATA), self.path.stat().st_size))
        self.assertNotEqual(gostd.inspect(self.path).fingerprints, before.fingerprints)
