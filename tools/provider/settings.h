/* settings.h - a context's key, S-box set and section size, as OpenSSL and gost-engine's users give them. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/base/limits.h"

#include <openssl/params.h>
#include <stdbool.h>

struct settings {
    uint8_t key[KEY_BYTES];
    char sbox[NAME_BYTES_MAX]; /* Empty for the default. */
    uint64_t section;
    bool has_key, has_section;
    bool changed; /* Since a stream was last opened with them. */
};

/* What settings_read() takes, as rows for a list of settable parameters. */
#define SETTINGS_PARAMS OSSL_PARAM_utf8_string("sbox", NULL, 0), OSSL_PARAM_uint64("section", NULL)

int settings_read(struct settings *settings, const OSSL_PARAM params[], struct error *error);
int settings_set_key(struct settings *settings, const void *key, size_t size, struct error *error);

/* Takes the daemon's name for a set, OpenSSL's, or an OID. */
int settings_set_sbox(struct settings *settings, const char *name, struct error *error);
