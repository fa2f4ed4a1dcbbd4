"""gostctl's command line, with no daemon."""

import re

from harness import TestCase, gostctl


class Usage(TestCase):
    def test_version(self):
        self.assertRegex(gostctl("--version").stdout, rb"^gostctl \d+\.\d+\.\d+\n$")

    def test_every_listed_command_has_help(self):
        names = re.findall(r"^  (\w+) ", gostctl("--help").stdout.decode(), re.M)
        self.assertIn("help", names)
        for name in names:
            text = gostctl(name, "--help").stdout
            self.assertTrue(text.startswith(f"Usage: gostctl {name}".encode()), text)
            self.assertEqual(gostctl("help", name).stdout, text)

    def test_bad_usage_names_its_cause(self):
        for arguments, cause in (
            ([], "Usage: gostctl COMMAND"),
            (["frob"], "no command 'frob'"),
            (["help", "--sock", "x"], "no option --sock"),
            (["help", "--socket"], "--socket needs a value"),
            (["--socket", "a", "help", "--socket=b"], "--socket is given twice"),
            (["help", "--help=yes"], "takes no value"),
            (["help", "help", "--", "-x"], "'-x' is not expected"),
        ):
            self.assertIn(cause, gostctl(*arguments, status=2).stderr)

    def test_a_full_standard_output_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.assertIn("No space left", gostctl("help", stdout=full, status=1).stderr)
