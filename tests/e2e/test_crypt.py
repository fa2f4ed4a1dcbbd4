"""encrypt, decrypt and mac give the bytes that the standards and gost-engine give."""

from ciphers import IV_SIZES, MACS, CipherTestCase, iv_for
from harness import KEY, on_each_engine, openssl_enc, openssl_mac, random_bytes

KEY_CHANGING = ["gost89", "gost89-cnt", "gost89-cnt-12", "magma-ctr-acpkm", "kuznyechik-ctr-acpkm"]
KEY_CHANGE_SIZES = (1023, 1024, 1025, 4096, 4097, 262145)
IN_OPENSSL = [*KEY_CHANGING, "gost89-cbc", "magma-cbc", "magma-ctr"]
IN_OPENSSL += [f"kuznyechik-{mode}" for mode in ("ecb", "cbc", "cfb", "ofb", "ctr")]
MGM = ["magma-mgm", "kuznyechik-mgm"]


@on_each_engine
class KnownAnswers(CipherTestCase):
    def test_rfc_7801(self):
        block = bytes.fromhex("1122334455667700ffeeddccbbaa9988")
        self.assertEqual(
            self.crypt("encrypt", "kuznyechik-ecb", block, "--no-pad").hex(), "7f679d90bebc24305a468d42b9d4edcd"
        )

    def test_rfc_8891_and_gost89_is_magma_in_another_byte_order(self):
        key = bytes.fromhex("ffeeddccbbaa99887766554433221100f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff")
        block, answer = bytes.fromhex("fedcba9876543210"), bytes.fromhex("4ee901e5c2d8ca3d")
        self.key_file.write_bytes(key)
        self.assertEqual(self.crypt("encrypt", "magma-ecb", block, "--no-pad"), answer)
        self.assertNotEqual(self.crypt("encrypt", "gost89-ecb", block, "--sbox", "tc26-z"), answer)
        self.key_file.write_bytes(b"".join(key[at : at + 4][::-1] for at in range(0, 32, 4)))
        self.assertEqual(self.crypt("encrypt", "gost89-ecb", block[::-1], "--sbox", "tc26-z"), answer[::-1])

    def test_an_offset_gives_the_same_bytes_as_the_whole(self):
        text = random_bytes(20_000)
        for algorithm in (name for name in IV_SIZES if "-ctr" in name or "-cnt" in name):
            whole = self.crypt("encrypt", algorithm, text)
            for offset in (1, 1024, 4097, 12_345):
                with self.subTest(algorithm, offset=offset):
                    part = self.crypt("decrypt", algorithm, whole[offset:], "--offset", offset)
                    self.assertSameBytes(part, text[offset:])

    def test_counters_carry_out_of_their_low_byte_and_low_word(self):
        iv = iv_for("kuznyechik-ctr")
        for first in (2**8 - 2, 2**32 - 2):
            counters = b"".join(iv + (first + i).to_bytes(8, "big") for i in range(4))
            keystream = self.crypt("encrypt", "kuznyechik-ctr", bytes(64), "--offset", 16 * first)
            self.assertEqual(keystream, self.crypt("encrypt", "kuznyechik-ecb", counters, "--no-pad"))

    def test_output_does_not_depend_on_how_the_input_is_cut(self):
        text = random_bytes(4200)
        for algorithm in IV_SIZES:
            with self.subTest(algorithm):
                whole = self.crypt("encrypt", algorithm, text)
                self.assertSameBytes(self.crypt_in_pieces((16, 16, 5, 986, 2), "encrypt", algorithm, text), whole)
                self.assertSameBytes(self.crypt_in_pieces((16, 16, 3, 4160, 6), "decrypt", algorithm, whole), text)


@on_each_engine
class AgainstOpenssl(CipherTestCase):
    def check(self, algorithm, size, ours=(), theirs=(), env=None):
        with self.subTest(algorithm, size=size):
            text = random_bytes(size)
            expected = openssl_enc(algorithm, KEY, iv_for(algorithm), text, *theirs, env=env)
            self.assertSameBytes(self.crypt("encrypt", algorithm, text, *ours), expected)
            self.assertSameBytes(self.crypt("decrypt", algorithm, expected, *ours), text)

    def test_every_cipher_with_its_defaults(self):
        for algorithm in IN_OPENSSL:
            for size in (0, 16, 300_001):
                self.check(algorithm, size)

    def test_around_each_key_change(self):
        for algorithm in KEY_CHANGING:
            for size in KEY_CHANGE_SIZES:
                self.check(algorithm, size)

    def test_padding_can_be_turned_off(self):
        for algorithm in ("gost89-cbc", "magma-cbc", "kuznyechik-cbc", "kuznyechik-ecb"):
            self.check(algorithm, 4096, ["--no-pad"], ["-nopad"])

    def test_sbox_sets_by_name_and_oid_all_mesh(self):
        for number, name in enumerate(("test", "CryptoPro-A", "cryptopro-b", "1.2.643.2.2.31.3", "cryptopro-d")):
            self.check("gost89", 3000, ["--sbox", name], env={"CRYPT_PARAMS": f"1.2.643.2.2.31.{number}"})

    def test_a_file_that_goes_round_the_slot_several_times(self):
        text, output = random_bytes(10_000_019), self.folder / "out"
        self.crypt("encrypt", "kuznyechik-ctr-acpkm", b"", "-i", self.write("in", text), "-o", output)
        iv = iv_for("kuznyechik-ctr-acpkm")
        self.assertSameBytes(openssl_enc("kuznyechik-ctr-acpkm", KEY, iv, output.read_bytes(), "-d"), text)


class Macs(CipherTestCase):
    def test_against_openssl(self):
        for algorithm in MACS:
            for size in (1, 16, *KEY_CHANGE_SIZES):
                with self.subTest(algorithm, size=size):
                    text = random_bytes(size)
                    self.assertEqual(self.crypt("mac", algorithm, text), openssl_mac(algorithm, KEY, text))

    def test_tag_sizes(self):
        self.assertEqual(
            self.crypt("mac", "gost-mac", b"text", "--tag-size", 8), openssl_mac("gost-mac", KEY, b"text", 8)
        )
        whole = self.crypt("mac", "kuznyechik-mac", b"text")
        self.assertEqual((len(whole), self.crypt("mac", "kuznyechik-mac", b"text", "--tag-size", 5)), (16, whole[:5]))

    def test_gost_mac_of_one_block_is_the_same_in_pieces(self):
        self.assertEqual(
            self.crypt_in_pieces((3, 4), "mac", "gost-mac", b"8 bytes!"), self.crypt("mac", "gost-mac", b"8 bytes!")
        )


class Settings(CipherTestCase):
    def test_the_environment_does_not_choose_the_sbox(self):
        result = self.daemon.gostctl(
            *self.command("encrypt", "gost89"), input=b"text", env={"CRYPT_PARAMS": "1.2.643.2.2.31.2"}
        )
        self.assertEqual(result.stdout, self.crypt("encrypt", "gost89", b"text", "--sbox", "tc26-z"))

    def test_another_section_changes_all_but_the_first(self):
        for algorithm, default, other in (
            ("gost89", 1024, 0),
            ("magma-ctr-acpkm", 1024, "8KiB"),
            ("kuznyechik-ctr-acpkm", 4096, 262144),
        ):
            usual = self.crypt("encrypt", algorithm, bytes(9000))
            changed = self.crypt("encrypt", algorithm, bytes(9000), "--section", other)
            self.assertEqual(usual[:default], changed[:default])
            self.assertNotEqual(usual[default : default + 8], changed[default : default + 8])

    def test_a_key_is_read_as_people_save_it(self):
        expected = self.crypt("encrypt", "magma-ctr", b"some text")
        digits = KEY.hex()
        for contents in (
            digits.upper().encode() + b"\r\n",
            KEY.hex(" ", 4).encode(),
            b"\xef\xbb\xbf" + digits.encode(),
            KEY,
        ):
            self.key_file.write_bytes(contents)
            self.assertEqual(self.crypt("encrypt", "magma-ctr", b"some text"), expected)

    def test_names_in_any_case(self):
        words = ["encrypt", "-aMAGMA-CTR", f"--key-file={self.key_file}", "--iv", iv_for("magma-ctr").hex(" ").upper()]
        self.assertEqual(self.daemon.gostctl(*words, input=b"text").stdout, self.crypt("encrypt", "magma-ctr", b"text"))


@on_each_engine
class Authenticated(CipherTestCase):
    def test_every_tag_size_with_and_without_associated_data(self):
        aad = ["--aad-file", self.write("aad", random_bytes(200_001))]
        for algorithm, size in (("magma-mgm", 4), ("magma-mgm", 8), ("kuznyechik-mgm", 7), ("kuznyechik-mgm", 16)):
            for text, options in ((random_bytes(100), []), (random_bytes(400_003), aad), (b"", aad)):
                with self.subTest(algorithm, tag=size, text=len(text)):
                    sealed = self.crypt("encrypt", algorithm, text, "--tag-size", size, *options)
                    self.assertEqual(len(sealed), len(text) + size)
                    self.assertSameBytes(self.crypt("decrypt", algorithm, sealed, "--tag-size", size, *options), text)

    def test_damage_gives_no_plaintext(self):
        earlier = self.write("out", b"earlier")
        for algorithm in MGM:
            sealed = self.crypt("encrypt", algorithm, random_bytes(1_500_000))
            first, last = bytes([sealed[0] ^ 1]) + sealed[1:], sealed[:-1] + bytes([sealed[-1] ^ 0x80])
            for damaged in (first, last, sealed[:-1], sealed + b"\0", sealed[:3], b""):
                for options in ([], ["-o", earlier]):
                    self.assertIn("not authentic", self.refusal(3, "decrypt", algorithm, damaged, *options))
        self.assertEqual([path.read_bytes() for path in self.folder.iterdir()], [b"earlier"])

    def test_other_associated_data_is_not_authentic(self):
        sealed = self.crypt("encrypt", "kuznyechik-mgm", b"text", "--aad-file", self.write("aad", b"one"))
        self.refusal(3, "decrypt", "kuznyechik-mgm", sealed, "--aad-file", self.write("aad", b"two"))
        self.refusal(3, "decrypt", "kuznyechik-mgm", sealed)
