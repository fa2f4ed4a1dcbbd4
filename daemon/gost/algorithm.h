/* algorithm.h - the one table of algorithms. It feeds validation, help, the self-test, benchmarks and tests. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/gost/cipher.h"

enum gost_mode { GOST_ECB, GOST_CBC, GOST_CFB, GOST_OFB, GOST_CTR, GOST_CNT, GOST_MGM, GOST_OMAC, GOST_IMIT };

enum gost_rekey { GOST_REKEY_NEVER, GOST_REKEY_MESHING, GOST_REKEY_ACPKM };

enum { GOST_ALGORITHMS = 23, GOST_SBOX_REQUIRED = -1 };

struct gost_algorithm {
    const char *name;
    enum job_cipher cipher;
    enum gost_mode mode;
    enum gost_rekey rekey;
    uint32_t default_section; /* Bytes between key changes. */
    int default_sbox;         /* Only 28147-89 offers a choice. */
    bool pads;                /* With PKCS#7, unless told not to. */
    uint64_t known_answer;    /* See known_answer.h. */
};

extern const struct gost_algorithm gost_algorithms[GOST_ALGORITHMS];

/* In any letter case; NULL if there is none. */
const struct gost_algorithm *gost_algorithm_find(const char *name);

/* Says that there is no such algorithm, and lists the choices. Returns -EINVAL. */
int gost_algorithm_unknown(const char *name, struct error *error);

size_t gost_iv_size(const struct gost_algorithm *algorithm);
size_t gost_default_tag_size(const struct gost_algorithm *algorithm); /* 0 where there is no tag. */
bool gost_is_mac(const struct gost_algorithm *algorithm);
bool gost_needs_whole_blocks(const struct gost_algorithm *algorithm);
bool gost_is_seekable(const struct gost_algorithm *algorithm);

/* Whether blocks are independent, so that the GPU or several threads can share one message. */
bool gost_is_parallel(const struct gost_algorithm *algorithm, bool decrypt);

/* The most bytes, associated data included, that the standards allow under one IV. */
uint64_t gost_message_limit(const struct gost_algorithm *algorithm);

/* One line for a person choosing among them. */
const char *gost_advice(const struct gost_algorithm *algorithm);
