#include "daemon/gost/gpu_tables.h"

#include "daemon/gost/cipher.h"
#include "daemon/gost/constants.h"
#include "daemon/gost/ref.h"

#include <pthread.h>
#include <string.h>

static struct ring_tables tables;

static void derive(void)
{
    const struct kuznyechik_tables *derived = &kuznyechik_tables;

    gost_impl_find(NULL); /* Derives them. */
    for (size_t set = 0; set < JOB_SBOX_SETS; set++)
        memcpy(tables.sboxes[set], gost_sboxes[set].rows, sizeof tables.sboxes[set]);
    memcpy(tables.pi, kuznyechik_pi, sizeof tables.pi);
    memcpy(tables.pi_inverse, derived->pi_inverse, sizeof tables.pi_inverse);
    for (size_t byte = 0; byte < 256; byte++)
        for (size_t position = 0; position < 16; position++) {
            memcpy(tables.forward[byte][position], derived->l[position][tables.pi[byte]], 16);
            memcpy(tables.inverse[byte][position], derived->l_inverse[position][tables.pi_inverse[byte]], 16);
        }
}

const struct ring_tables *gost_gpu_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, derive);
    return &tables;
}
