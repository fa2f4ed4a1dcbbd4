"""The GPU tests of other modules on the double, so that the engine's path to the GPU runs where there is none."""

import test_crypt
import test_seal
import test_speed
from double import DOUBLE, gpu_status, require_double
from harness import Daemon, DaemonTestCase


class OnDouble(DaemonTestCase):
    zero_copy = True

    @classmethod
    def setUpClass(cls):
        require_double()
        config = {**cls.config, "gpu": {"register_slots": cls.zero_copy}}
        cls.daemon = Daemon(config, gpu=True, binary=DOUBLE).__enter__()
        cls.addClassCleanup(cls.daemon.close)

    def tearDown(self):
        gpu = gpu_status(self.daemon)
        self.assertEqual((gpu.get("device"), gpu.get("zero_copy")), ("test double", self.zero_copy), gpu)


def on_double(gpu_class):
    for suffix, zero_copy in (("OnDouble", True), ("StagedOnDouble", False)):
        name = gpu_class.__name__[: -len("Gpu")] + suffix
        globals()[name] = type(name, (gpu_class, OnDouble), {"zero_copy": zero_copy, "__module__": __name__})


on_double(test_crypt.KnownAnswersGpu)
on_double(test_crypt.AgainstOpensslGpu)
on_double(test_crypt.AuthenticatedGpu)
on_double(test_seal.NamedKeyGpu)
on_double(test_speed.SpeedGpu)
