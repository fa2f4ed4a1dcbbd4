/* params.h - answers to OpenSSL's questions. Each is true if the answer fitted, or was not asked for. */
#pragma once

#include <openssl/params.h>
#include <stdbool.h>

static inline bool give_number(OSSL_PARAM params[], const char *name, size_t value)
{
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return !param || OSSL_PARAM_set_size_t(param, value);
}

static inline bool give_text(OSSL_PARAM params[], const char *name, const char *text)
{
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return !param || OSSL_PARAM_set_utf8_ptr(param, text);
}

/* The caller may want a pointer, so `bytes` must outlive the call. */
static inline bool give_bytes(OSSL_PARAM params[], const char *name, const void *bytes, size_t size)
{
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    if (param && param->data_type == OSSL_PARAM_OCTET_PTR)
        return OSSL_PARAM_set_octet_ptr(param, bytes, size);
    return !param || OSSL_PARAM_set_octet_string(param, bytes, size);
}
