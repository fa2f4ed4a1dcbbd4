/* The table of implementations. Adding one is its files and a row. */
#include "daemon/base/macros.h"
#include "daemon/gost/cipher.h"
#include "daemon/gost/ref.h"

#include <pthread.h>
#include <strings.h>

static bool cpu_any(void)
{
    return true;
}

const struct gost_impl gost_impls[] = {
    { .name = "ref", .usable = cpu_any, .constant_time = false, .magma = &magma_ref, .kuznyechik = &kuznyechik_ref },
};

const size_t gost_impl_count = COUNT_OF(gost_impls);

const struct gost_impl *gost_impl_find(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, kuznyechik_derive_tables);
    for (size_t i = 0; i < gost_impl_count; i++)
        if ((!name || strcasecmp(name, gost_impls[i].name) == 0) && gost_impls[i].usable())
            return &gost_impls[i];
    return NULL;
}
