"""A second reader of sealed files, from docs/sealed-format.md, RFC 7801 and RFC 9058 alone. Slow, and only for tests."""

import struct
from functools import reduce
from operator import xor

PI = bytes.fromhex(
    "fceedd11cf6e3116fbc4fada23c5044de977f0db932e99ba1736f1bb14cd5fc1"
    "f918655ae25cef21811c3c428b018e4f058402aee36a8fa0060bed987fd4d31f"
    "eb342c51eac848abf22a68a2fd3aceccb5700e56080c7612bf7213479cb75d87"
    "15a19629107b9ac7f391786f9d9eb2b13275193dff358a7e6d54c680c3bd0d57"
    "dff524a93ea843c9d779d6f67c22b903e00fecde7a94b0bcdce828504e330a4a"
    "a79760731e0062441ab83882649f2641ad454692275e552f8ca3a57d69d5953b"
    "0758b34086ac1df730376be488d9e789e11b83494c3ff8fe8d53aa90cad88561"
    "207167a42d2b095bcb9b25d0bee56c5259a674d2e6f4b4c0d166afc2394b63b6"
)
L_COEFFICIENTS = (148, 32, 133, 16, 194, 192, 1, 251, 1, 192, 194, 16, 133, 32, 148, 1)
HALF = 2**64


def number(data):
    return int.from_bytes(data, "big")


def multiply(a, b, modulus):
    product, top = 0, 1 << modulus.bit_length() - 1
    for bit in bin(b)[2:]:
        product = product << 1 ^ (a if bit == "1" else 0)
        product ^= modulus if product & top else 0
    return product


def linear(block):
    for _ in range(16):
        terms = (multiply(c, byte, 0x1C3) for c, byte in zip(L_COEFFICIENTS, block.to_bytes(16, "big")))
        block = reduce(xor, terms) << 120 | block >> 8
    return block


BITS = [linear(1 << bit) for bit in range(128)]
LS = [[reduce(xor, (BITS[120 - 8 * i + b] for b in range(8) if s >> b & 1), 0) for s in PI] for i in range(16)]


def mix(block):
    return reduce(xor, map(list.__getitem__, LS, block.to_bytes(16, "big")))


CONSTANTS = [linear(i) for i in range(1, 33)]


def kuznyechik(key):
    keys = [a, b] = [number(key[:16]), number(key[16:])]
    for i, constant in enumerate(CONSTANTS, 1):
        a, b = mix(a ^ constant) ^ b, a
        keys += [a, b] if i % 8 == 0 else []
    return lambda block: reduce(lambda x, k: mix(x ^ k), keys[:9], block) ^ keys[9]


def mgm_tag(encrypt, nonce, aad, ciphertext):
    data = aad + bytes(-len(aad) % 16) + ciphertext + bytes(-len(ciphertext) % 16)
    data += struct.pack(">QQ", 8 * len(aad), 8 * len(ciphertext))
    z, total = encrypt(number(nonce) | 1 << 127), 0
    for i in range(len(data) // 16):
        total ^= multiply(encrypt((z + i * HALF) % HALF**2), number(data[16 * i : 16 * i + 16]), 1 << 128 | 0x87)
    return encrypt(total).to_bytes(16, "big")


def mgm_open(encrypt, nonce, aad, sealed):
    require(mgm_tag(encrypt, nonce, aad, sealed[:-16]) == sealed[-16:], "wrong tag")
    left, right = divmod(encrypt(number(nonce)), HALF)
    stream = b"".join(encrypt(left * HALF + (right + i) % HALF).to_bytes(16, "big") for i in range(len(sealed) // 16))
    return bytes(map(xor, sealed[:-16], stream))


def require(condition, problem):
    if not condition:
        raise ValueError(problem)


def fingerprint(key):
    return mgm_tag(kuznyechik(key), b"gostd key name 1", b"gostd key name 1", b"")


def file_key(key, data):
    start, end = b"gostd sealed\r\n\1K" + fingerprint(key) + b"\0", b"K" + bytes(3999)
    records = [block for block in (data[:4096], data[4096:8192]) if block.startswith(start) and block[96:] == end]
    require(records, "no record for this key")
    return mgm_open(kuznyechik(key), records[0][32:48], records[0][:48], records[0][48:96])


def open_sealed(key, data):
    encrypt, body, at, text = kuznyechik(file_key(key, data)), data[8192:], 0, b""
    while True:
        head = body[at : at + 16]
        kind, size, offset = struct.unpack(">B3xIQ", head)
        end = at + 32 + size
        require((kind == 2 or (kind == 1 and size)) and at % 65536 + 32 + size <= 65536, "bad head")
        require(offset == len(text) and end <= len(body), "out of place, or cut")
        text += mgm_open(encrypt, head, head, body[at + 16 : end])
        if kind == 2:
            require(end == len(body), "bytes after the end")
            return text
        left = -end % 65536
        at = end + (left if left < 48 else left % 16)
        require(not any(body[end:at]), "bad padding")
