#include "tools/libgostd/sealed_backend.h"

#include "daemon/base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LEASED_BYTES_MAX = 256 * SEALED_CELL_BYTES, /* Enough to keep the GPU busy. */
    LEASE_AGAIN_CALLS = 1024,
};

/* Not malloc(), which would hand the plaintext on to the program's next allocation. */
static uint8_t *allocate(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void replace_own(struct backend *backend, uint8_t *own, size_t size)
{
    if (backend->own)
        munmap(backend->own, backend->own_size);
    backend->own = own;
    backend->own_size = size;
}

static void use_memory(struct backend *backend, uint8_t *memory, size_t size)
{
    backend->in = memory;
    backend->out = memory + size;
    backend->size = size;
}

int backend_init(struct backend *backend, struct error *error)
{
    replace_own(backend, allocate(2 * BACKEND_SMALL_BYTES), 2 * BACKEND_SMALL_BYTES);
    if (!backend->own)
        return fail(error, ENOMEM, "out of memory");
    use_memory(backend, backend->own, BACKEND_SMALL_BYTES);
    return 0;
}

void backend_grow(struct backend *backend, size_t keep)
{
    bool leases = backend->ops->lease;
    size_t size = 2 * BACKEND_BULK_BYTES;

    if (backend->size > BACKEND_SMALL_BYTES || backend->wishes++ % LEASE_AGAIN_CALLS)
        return;
    uint8_t *memory = leases ? backend->ops->lease(backend, &size) : allocate(size);
    if (!memory)
        return;
    memcpy(memory, backend->in, keep);
    replace_own(backend, leases ? NULL : memory, size);
    use_memory(backend, memory, MIN(ROUND_DOWN(size / 2, SEALED_CELL_BYTES), (size_t)LEASED_BYTES_MAX));
}

int backend_move_output(struct backend *backend, struct error *error)
{
    if (backend->own)
        return 0;
    replace_own(backend, allocate(backend->size), backend->size);
    if (!backend->own)
        return fail(error, ENOMEM, "out of memory");
    backend->out = backend->own;
    return 0;
}

void backend_free(struct backend *backend)
{
    if (!backend)
        return;
    replace_own(backend, NULL, 0);
    backend->ops->close(backend);
}
