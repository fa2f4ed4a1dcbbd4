"""The algorithms as the tests know them, stated apart from the program's own table, and ways to run them."""

import fcntl
import os
import select
import termios
import threading
import time

from harness import TIMEOUT, DaemonTestCase, random_bytes

IV_SIZES = {"gost89-ecb": 0, "gost89": 8, "gost89-cbc": 8, "gost89-cnt": 8, "gost89-cnt-12": 8}
for cipher, n in (("magma", 8), ("kuznyechik", 16)):
    modes = {"ecb": 0, "cbc": n, "cfb": n, "ofb": n, "ctr": n // 2, "ctr-acpkm": n // 2, "mgm": n}
    IV_SIZES.update({f"{cipher}-{mode}": size for mode, size in modes.items()})
MACS = ["gost-mac", "gost-mac-12", "magma-mac", "kuznyechik-mac"]


def iv_for(algorithm):
    return bytes(byte & 0x7F for byte in random_bytes(IV_SIZES[algorithm], 7))


def is_parallel(algorithm, verb):
    if algorithm == "gost89" or algorithm.endswith(("-cbc", "-cfb")):
        return verb == "decrypt"
    return algorithm in IV_SIZES and not algorithm.endswith("-ofb")


def feed(process, piece):
    """Returns once the process has read the piece, so that it cannot be joined to the next."""
    process.stdin.write(piece)
    deadline = time.monotonic() + TIMEOUT
    while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))) and process.poll() is None:
        assert time.monotonic() < deadline, "the input was not read"
        time.sleep(0.0002)


def read_exactly(process, size):
    data = b""
    while len(data) < size:
        assert select.select([process.stdout], [], [], TIMEOUT)[0], f"only {len(data)} of {size} bytes came"
        piece = os.read(process.stdout.fileno(), size - len(data))
        assert piece, f"the output ended after {len(data)} of {size} bytes: {process.stderr.read()}"
        data += piece
    return data


class CipherTestCase(DaemonTestCase):
    def command(self, verb, algorithm, *options, iv=None):
        """gostctl's arguments: on this class's engine wherever the mode can run there, and by default with iv_for()."""
        words = [verb, "-a", algorithm, "--key-file", self.key_file, *options]
        if verb != "mac":
            words += ["--engine", self.engine if is_parallel(algorithm, verb) else "cpu"]
            words += ["--iv", (iv_for(algorithm) if iv is None else iv).hex()]
        return words + (["--sbox", "test"] if algorithm == "gost89-ecb" and "--sbox" not in options else [])

    def crypt(self, verb, algorithm, data, *options, iv=None):
        output = self.daemon.gostctl(*self.command(verb, algorithm, *options, iv=iv), input=data).stdout
        return bytes.fromhex(output.decode()) if verb == "mac" else output

    def crypt_in_pieces(self, sizes, verb, algorithm, data, *options, iv=None):
        """The input arrives in pieces of these sizes, and then the rest."""
        with self.daemon.start_gostctl(*self.command(verb, algorithm, *options, iv=iv)) as process:
            outputs = []
            reader = threading.Thread(target=lambda: outputs.append(process.stdout.read()))
            reader.start()
            for size in (*sizes, len(data)):
                feed(process, data[:size])
                data = data[size:]
            process.stdin.close()
            reader.join()
            self.assertEqual(process.wait(), 0, process.stderr.read())
        return bytes.fromhex(outputs[0].decode()) if verb == "mac" else outputs[0]

    def refusal(self, status, verb, algorithm, data, *options, iv=None):
        """Returns the message of a command that must fail and give no output."""
        result = self.daemon.gostctl(*self.command(verb, algorithm, *options, iv=iv), input=data, status=status)
        self.assertEqual(result.stdout, b"")
        return result.stderr
