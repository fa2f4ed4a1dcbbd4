/* sealer.c - writes a sealed file: gathers plaintext, has the backend seal it, and passes the chunks on. */
#include "daemon/base/macros.h"
#include "tools/libgostd/client.h"
#include "tools/libgostd/sealed_backend.h"
#include "tools/libgostd/sealed_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct gostd_sealer {
    struct backend *backend;
    struct gostd_file file;
    size_t filled;
    uint64_t streak; /* Bytes sealed since the last flush. */
    bool finished;
    int failure; /* Chunks may be missing from the file, so nothing may follow them. */
};

int sealer_new(struct backend *backend, const struct gostd_file *file, gostd_sealer **ret)
{
    struct error *error = last_error();
    gostd_sealer *sealer = calloc(1, sizeof *sealer);
    uint8_t header[SEALED_HEADER_BYTES];

    if (!sealer) {
        backend_free(backend);
        return fail(error, ENOMEM, "out of memory");
    }
    sealer->backend = backend;
    int r = file_import(&sealer->file, file);
    if (r >= 0)
        r = backend_init(backend, error);
    if (r >= 0)
        r = backend->ops->start_sealing(backend, header, error);
    if (r >= 0)
        r = file_write(&sealer->file, header, sizeof header, error);
    if (r < 0)
        gostd_sealer_free(sealer);
    else
        *ret = sealer;
    return r;
}

void gostd_sealer_free(gostd_sealer *sealer)
{
    if (sealer)
        backend_free(sealer->backend);
    free(sealer);
}

static int check_usable(const gostd_sealer *sealer)
{
    if (sealer->failure)
        return fail(last_error(), ECANCELED, "an earlier call on this sealer failed");
    return sealer->finished ? fail(last_error(), EINVAL, "the sealed file has already ended") : 0;
}

/* Whole chunks, and a cell's worth less than the buffer, to leave the output room for its framing. */
static size_t capacity(const gostd_sealer *sealer)
{
    return (sealer->backend->size / SEALED_CELL_BYTES - 1) * SEALED_TEXT_MAX;
}

static int seal_buffered(gostd_sealer *sealer, bool last)
{
    struct backend *backend = sealer->backend;
    size_t out_size;
    int r = backend->ops->seal(backend, sealer->filled, last, &out_size, last_error());

    if (r >= 0)
        r = file_write(&sealer->file, backend->out, out_size, last_error());
    sealer->streak += sealer->filled;
    sealer->filled = 0;
    sealer->failure = r;
    return r;
}

int gostd_sealer_reserve(gostd_sealer *sealer, void **ret_data, size_t *ret_room)
{
    int r = check_usable(sealer);

    if (r < 0)
        return r;
    if (sealer->streak >= BACKEND_BULK_AFTER_BYTES)
        backend_grow(sealer->backend, sealer->filled);
    *ret_data = sealer->backend->in + sealer->filled;
    *ret_room = capacity(sealer) - sealer->filled;
    return 0;
}

int gostd_sealer_commit(gostd_sealer *sealer, size_t size)
{
    int r = check_usable(sealer);

    if (r < 0)
        return r;
    if (size > capacity(sealer) - sealer->filled)
        return sealer->failure = fail(last_error(), EINVAL, "%zu bytes are more than was reserved", size);
    sealer->filled += size;
    return sealer->filled == capacity(sealer) ? seal_buffered(sealer, false) : 0;
}

int gostd_sealer_write(gostd_sealer *sealer, const void *data, size_t size)
{
    int r = check_usable(sealer);

    for (size_t done = 0, room = 0; r >= 0 && done < size; done += room) {
        void *buffer;
        r = gostd_sealer_reserve(sealer, &buffer, &room);
        if (r < 0)
            break;
        room = MIN(room, size - done);
        memcpy(buffer, (const char *)data + done, room);
        r = gostd_sealer_commit(sealer, room);
    }
    return r;
}

int gostd_sealer_flush(gostd_sealer *sealer)
{
    int r = check_usable(sealer);

    if (r >= 0 && sealer->filled > 0)
        r = seal_buffered(sealer, false);
    sealer->streak = 0;
    return r;
}

int gostd_sealer_finish(gostd_sealer *sealer)
{
    int r = check_usable(sealer);

    if (r >= 0)
        r = seal_buffered(sealer, true);
    sealer->finished = true;
    return r;
}
