/* inspect.c - what a sealed file says of itself: an opener's view through a backend that has no key. */
#include "tools/libgostd/client.h"
#include "tools/libgostd/opener.h"
#include "tools/libgostd/sealed_file.h"

#include <errno.h>
#include <string.h>

static int accept_record(struct backend *backend, const struct sealed_record *record, struct error *error)
{
    (void)backend, (void)record, (void)error;
    return 0;
}

/* No plaintext is ever asked for. */
static int accept_chunks(struct backend *backend, struct gostd_message *messages, size_t count, struct error *error)
{
    (void)backend, (void)error;
    for (size_t i = 0; i < count; i++)
        messages[i].result = 0;
    return 0;
}

static void close_nothing(struct backend *backend)
{
    (void)backend;
}

static int walk_to_end(gostd_opener *opener, struct gostd_sealed_info *info, struct error *error)
{
    const struct pass *pass = &opener->pass;
    int r = gostd_opener_seek(opener, UINT64_MAX);

    while ((r >= 0 || r == -EBADMSG) && !pass->done && !pass->failure)
        r = opener_advance(opener, error);
    if (pass->failure)
        return pass->failure;
    info->has_end = r >= 0;
    info->plaintext_size = pass->expected;
    info->file_size = SEALED_HEADER_BYTES + pass->window + pass->filled;
    for (ssize_t n = !pass->at_end_of_file; n > 0; info->file_size += (uint64_t)n) {
        n = file_read_some(&opener->file, opener->backend->in, opener->backend->size, error);
        if (n < 0)
            return (int)n;
    }
    return 0;
}

int gostd_inspect(const struct gostd_file *file, struct gostd_sealed_info *info)
{
    static const struct backend_ops keyless = { .start_opening = accept_record,
                                                .open = accept_chunks,
                                                .close = close_nothing };
    struct gostd_sealed_info found = { .size = sizeof found, .version = SEALED_VERSION };
    struct backend backend = { .ops = &keyless };
    gostd_opener *opener;
    int r = opener_new(&backend, file, true, &opener);

    if (r < 0)
        return r;
    for (size_t i = 0; i < opener->header.count; i++) {
        struct fingerprint_text hex = format_fingerprint(opener->header.wraps[i].record.fingerprint);
        memcpy(found.fingerprints[i], hex.text, sizeof found.fingerprints[i]);
    }
    r = walk_to_end(opener, &found, last_error());
    gostd_opener_free(opener);
    return r < 0 ? r : export_struct(info, &found, sizeof found);
}
