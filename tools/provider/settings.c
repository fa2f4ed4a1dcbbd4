#include "tools/provider/settings.h"

#include "daemon/base/bytes.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/objects.h>

static const struct {
    int nid;
    const char *name;
} sboxes[] = {
    { NID_id_tc26_gost_28147_param_Z, "tc26-z" },
    { NID_id_Gost28147_89_CryptoPro_A_ParamSet, "cryptopro-a" },
    { NID_id_Gost28147_89_CryptoPro_B_ParamSet, "cryptopro-b" },
    { NID_id_Gost28147_89_CryptoPro_C_ParamSet, "cryptopro-c" },
    { NID_id_Gost28147_89_CryptoPro_D_ParamSet, "cryptopro-d" },
    { NID_id_Gost28147_89_TestParamSet, "test" },
    { NID_id_GostR3411_94_TestParamSet, "r3411-94-test" },
    { NID_id_GostR3411_94_CryptoProParamSet, "r3411-94-cryptopro" },
};

int settings_set_sbox(struct settings *settings, const char *name, struct error *error)
{
    ERR_set_mark(); /* A name that OpenSSL does not know is no error yet: the daemon judges it. */
    int nid = OBJ_txt2nid(name);
    ERR_pop_to_mark();
    for (size_t i = 0; i < COUNT_OF(sboxes); i++)
        if (sboxes[i].nid == nid)
            name = sboxes[i].name;

    size_t size = strlen(name) + 1;
    if (size > sizeof settings->sbox)
        return fail(error, EINVAL, "there is no S-box set \"%.64s...\"", name);
    settings->changed |= strcmp(settings->sbox, name) != 0;
    memcpy(settings->sbox, name, size);
    return 0;
}

int settings_set_key(struct settings *settings, const void *key, size_t size, struct error *error)
{
    if (size != KEY_BYTES)
        return fail(error, EINVAL, "a key has %d bytes, not %zu", KEY_BYTES, size);
    settings->changed |= !equal_in_constant_time(settings->key, key, size);
    memcpy(settings->key, key, size);
    settings->has_key = true;
    return 0;
}

int settings_read(struct settings *settings, const OSSL_PARAM params[], struct error *error)
{
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, "section");
    if (param) {
        if (!OSSL_PARAM_get_uint64(param, &settings->section))
            return fail(error, EINVAL, "\"section\" is a number of bytes");
        settings->has_section = settings->changed = true;
    }

    param = OSSL_PARAM_locate_const(params, "sbox");
    if (!param)
        return 0;
    char name[NAME_BYTES_MAX];
    if (!OSSL_PARAM_get_utf8_string(param, &(char *){ name }, sizeof name))
        return fail(error, EINVAL, "\"sbox\" is the name or OID of an S-box set");
    return settings_set_sbox(settings, name, error);
}
