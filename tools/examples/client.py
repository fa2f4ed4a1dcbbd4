#!/usr/bin/env python3
"""Seals a log of readings under one of the daemon's keys, then reads its last line without decrypting the rest.

Usage: client.py KEY_NAME FILE
"""

import os
import sys

import gostd

key_name, path = sys.argv[1:]

try:
    with gostd.Connection() as daemon:
        with daemon.open(path, "wb", key_name=key_name) as log:
            for second in range(10_000):
                log.write(f"{second},{20 + second % 7}\n".encode())

        with daemon.open(path) as sealed:
            sealed.seek(-100, os.SEEK_END)
            print(sealed.readlines()[-1].decode(), end="")
except gostd.AccessDeniedError as error:
    sys.exit(f"{error}\nThis example needs the rights to seal and to open.")
except gostd.Error as error:
    sys.exit(str(error))
