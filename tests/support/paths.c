#include "tests/support/paths.h"

#include "daemon/base/macros.h"
#include "tests/support/suite.h"

#include <string.h>

struct measurement assert_measured(const struct measure_context *context, const struct config_path *path)
{
    struct measurement result = { 0 };
    struct error error = { "" };
    int r = measure_path(context, path, &result, &error);

    ck_assert_msg(r == 0, "kind %d, variant %d, size %zu: %d, %s", path->kind, path->copy.direction, (size_t)path->size,
                  r, error.text);
    ck_assert_uint_eq(result.samples, path->repeats);
    ck_assert(measure_unit_of(path) == MEASURE_SHARE ? result.median >= 0 && result.median < 1 : result.median > 0);
    ck_assert(measure_needs_gpu(path) == (result.gpu_ns > 0));
    return result;
}

void assert_refused(const struct measure_context *context, const struct config_path *path, int code, const char *words)
{
    struct measurement result = { 0 };
    struct error error = { "" };
    int r = measure_path(context, path, &result, &error);

    ck_assert_msg(r == -code && strstr(error.text, words), "kind %d, variant %d: %d, '%s'; expected %d, '%s'",
                  path->kind, path->copy.direction, r, error.text, -code, words);
    ck_assert_uint_eq(result.samples, 0);
}

static const struct config_path gpu_paths[] = {
    COPY_PATH(HOST_TO_DEVICE, PINNED, ENGINE, 1, 0),
    COPY_PATH(HOST_TO_DEVICE, PAGEABLE, ENGINE, 1200003, 0),
    COPY_PATH(HOST_TO_DEVICE, MANAGED, KERNEL, 70001, 0),
    COPY_PATH(DEVICE_TO_HOST, WRITE_COMBINED, ENGINE, 600001, 4099),
    COPY_PATH(DEVICE_TO_HOST, MANAGED, ENGINE, 70001, 0),
    COPY_PATH(BOTH, MEMFD, KERNEL, 70001, 4099),
    COPY_PATH(BOTH, PAGEABLE, ENGINE, 70001, 0),
    COPY_PATH(BOTH, MANAGED, KERNEL, 70001, 0),
    COPY_PATH(DEVICE_TO_DEVICE, PAGEABLE, KERNEL, 5000011, 0),
    COPY_PATH(HOST_TO_HOST, PINNED, ENGINE, 70001, 0),
    COPY_PATH(HOST_TO_HOST, MEMFD, KERNEL, 70001, 0),
    ACCESS_PATH(COALESCED, 1, 600001),
    ACCESS_PATH(STRIDED, 7, 600001),
    ACCESS_PATH(STRIDED, 1024, 4096),
    ACCESS_PATH(MISALIGNED, 1, 8192),
    TRANSPOSE_PATH(NAIVE, false, 600001),
    TRANSPOSE_PATH(TILED, false, 600001),
    TRANSPOSE_PATH(TILED, true, 4096),
    LATENCY_PATH(GLOBAL, 0),
    LATENCY_PATH(L2, 1025),
    LATENCY_PATH(CONSTANT, 32768),
    LATENCY_PATH(TEXTURE, 600001),
    LATENCY_PATH(SHARED, 32768),
    LATENCY_PATH(HOST, 0),
    SERVICE_PATH(RESIDENT, "magma-ctr", 16),
    SERVICE_PATH(RESIDENT, "gost89", 1100016),
    SERVICE_PATH(LAUNCH, "kuznyechik-cbc", 4112),
    SERVICE_PATH(WAKE, "gost89-ecb", 4112),
    SERVICE_PATH(TRANSFER, "magma-mgm", 40016),
    SERVICE_PATH(KERNEL, "kuznyechik-mgm", 4112),
    SERVICE_PATH(KERNEL, "magma-ctr-acpkm", 40016),
};

void for_each_gpu_path(void (*visit)(const struct config_path *path))
{
    struct config_path cipher = CIPHER_PATH(GLOBAL, EXPANDED, 8 * 2503);

    for (size_t i = 0; i < COUNT_OF(gpu_paths); i++)
        visit(&gpu_paths[i]);
    for (cipher.cipher.layout = 0; cipher.cipher.layout <= LAYOUT_PLAIN; cipher.cipher.layout++)
        for (cipher.cipher.tables = 0; cipher.cipher.tables <= TABLES_PER_LANE; cipher.cipher.tables++)
            visit(&cipher);
}
