"""Sealing and opening while the GPU fails: nothing is lost, and no nonce comes twice."""

import os
import time

import hosted
from double import FaultTestCase, gpu_status
from harness import TIMEOUT, gostctl, random_bytes
from test_seal import CELL, CHUNK, HEADER

TEXT = random_bytes(6 * 2**20 + 5)
IN_A_SLOT = 2 * CHUNK + 1  # A job this large did not come through the socket.


def attempts(sealed):
    """Of each cell's first chunk."""
    return [int.from_bytes(sealed[at + 1 : at + 4], "big") for at in range(HEADER, len(sealed), CELL)]


class Losing:
    def start_with_key(self, **gpu):
        options = self.options(**gpu)
        options["config"]["pool"]["slot_size"] = "2MiB"
        options["config"]["keys"] = [hosted.seal_key("archive", self.key_file)]
        daemon = self.start_daemon(**options)
        self.faults.gpu_preferred = 1
        return daemon

    def assertSealedAgain(self, sealed):
        self.assertSameBytes(gostctl("open", "--key-file", self.key_file, input=sealed).stdout, TEXT)
        self.assertEqual(attempts(sealed), sorted(attempts(sealed)))
        self.assertEqual(attempts(sealed)[-1], 1)

    def test_sealing_goes_on_from_a_slot(self):
        daemon = self.start_with_key()
        self.faults.victim_bytes, self.faults.trap = IN_A_SLOT, 1
        sealed = daemon.gostctl("seal", "--key", "archive", input=TEXT).stdout
        self.assertGpuLeftLoudly(daemon, "kernel")
        self.assertSealedAgain(sealed)
        self.assertEqual(attempts(sealed)[0], 0)

    def test_sealing_goes_on_through_the_socket(self):
        daemon = self.start_with_key(register_slots=False)
        self.faults.victim_bytes, self.faults.trap = CHUNK, 1
        self.assertSealedAgain(daemon.gostctl("seal", "--key", "archive", input=TEXT).stdout)
        self.assertGpuLeftLoudly(daemon, "kernel")

    def test_opening_goes_on(self):
        sealed = self.write("sealed", gostctl("seal", "--key-file", self.key_file, input=TEXT).stdout)
        for victim_bytes, zero_copy in ((IN_A_SLOT, True), (CHUNK, False)):
            with self.subTest(zero_copy=zero_copy):
                self.renew_faults()
                daemon = self.start_with_key(register_slots=zero_copy)
                self.faults.victim_bytes, self.faults.trap = victim_bytes, 1
                self.assertSameBytes(daemon.gostctl("open", "-i", sealed).stdout, TEXT)
                self.assertGpuLeftLoudly(daemon, "kernel")

    def test_engine_gpu_fails_and_leaves_no_file(self):
        daemon = self.start_with_key()
        self.faults.victim_bytes, self.faults.trap = IN_A_SLOT, 1
        path = self.folder / "out"
        result = daemon.gostctl("seal", "--key", "archive", "--engine", "gpu", "-o", path, input=TEXT, status=1)
        self.assertIn("the GPU is not in service", result.stderr)
        self.assertFalse(path.exists())


class LosingGpu(Losing, FaultTestCase):
    pass


class LosingOnDouble(Losing, FaultTestCase):
    def test_a_late_write_does_not_reach_the_file(self):
        """The stalled job runs while its lanes are in use again, with the old nonces on newer plaintext."""
        daemon = self.start_with_key(deadline="2s")
        self.faults.victim_bytes, self.faults.stall = IN_A_SLOT, 1
        with daemon.start_gostctl("seal", "--key", "archive", "-i", self.write("text", TEXT)) as process:
            start = b""
            while len(start) < len(TEXT) // 2:
                start += os.read(process.stdout.fileno(), CELL) or self.fail(process.stderr.read())
            self.assertEqual(gpu_status(daemon)["state"], "failed")
            self.faults.stall = 0
            time.sleep(0.05)  # It lands while gostctl waits to write a lane.
            self.assertSealedAgain(start + process.communicate(timeout=TIMEOUT)[0])
        self.assertGreater(self.faults.stalled_jobs, 0)
