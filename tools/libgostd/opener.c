/* opener.c - reads a sealed file forward: frames its chunks, has the backend open them, and checks their order. */
#include "tools/libgostd/opener.h"

#include "daemon/base/macros.h"
#include "tools/libgostd/client.h"
#include "tools/libgostd/sealed_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int report_header_damage(const struct sealed_wrap *wrap, struct error *error)
{
    return fail(error, EBADMSG, "the header is damaged at offset %zu", wrap->damage_at);
}

static int try_wrap(void *context, const struct sealed_wrap *wrap, struct error *error)
{
    gostd_opener *opener = context;
    int r = opener->backend->ops->start_opening(opener->backend, &wrap->record, error);

    if (r < 0 || !wrap->damaged)
        return r;
    opener->unreported = wrap;
    return opener->salvage ? 0 : report_header_damage(wrap, error);
}

static int read_header(gostd_opener *opener, struct error *error)
{
    uint8_t bytes[SEALED_HEADER_BYTES];
    ssize_t size = file_read(&opener->file, bytes, sizeof bytes, error);
    int r = size < 0 ? (int)size : sealed_header_parse(bytes, (size_t)size, &opener->header, error);
    struct error unused;

    if (r < 0)
        return r;
    opener->body_start = file_seek(&opener->file, 0, SEEK_CUR, &unused);
    return sealed_header_try(&opener->header, try_wrap, opener, error);
}

int opener_new(struct backend *backend, const struct gostd_file *file, bool salvage, gostd_opener **ret)
{
    struct error *error = last_error();
    gostd_opener *opener = calloc(1, sizeof *opener);

    if (!opener) {
        backend_free(backend);
        return fail(error, ENOMEM, "out of memory");
    }
    opener->backend = backend;
    opener->salvage = salvage;
    int r = file_import(&opener->file, file);
    if (r >= 0)
        r = backend_init(backend, error);
    if (r >= 0)
        r = read_header(opener, error);
    if (r < 0)
        gostd_opener_free(opener);
    else
        *ret = opener;
    return r;
}

void gostd_opener_free(gostd_opener *opener)
{
    if (opener)
        backend_free(opener->backend);
    free(opener);
}

/* `at` is in the window. A salvage hears of each gap once. */
static int report_damage(struct pass *pass, size_t at, const char *what, struct error *error)
{
    if (pass->in_gap)
        return 0;
    pass->in_gap = true;
    return fail(error, EBADMSG, "%s at offset %" PRIu64 " of the sealed file (plaintext offset %" PRIu64 ")", what,
                SEALED_HEADER_BYTES + pass->window + at, pass->expected);
}

/* Reads little at first and more as the pass goes on, so that a short range costs little. */
static int read_more(gostd_opener *opener, struct error *error)
{
    struct backend *backend = opener->backend;
    struct pass *pass = &opener->pass;
    size_t used = ROUND_DOWN(pass->parsed, SEALED_ALIGNMENT);

    memmove(backend->in, backend->in + used, pass->filled - used);
    pass->window += used;
    pass->filled -= used;
    pass->parsed -= used;

    uint64_t streak = pass->window - pass->start;
    if (streak >= BACKEND_BULK_AFTER_BYTES)
        backend_grow(backend, pass->filled);
    size_t size = MIN(backend->size - pass->filled, MAX(streak, (uint64_t)SEALED_CELL_BYTES));
    ssize_t n = file_read_some(&opener->file, backend->in + pass->filled, size, error);
    if (n < 0)
        return (int)n;
    pass->filled += (size_t)n;
    pass->at_end_of_file = n == 0;
    return 0;
}

enum framing { FRAMED, FRAMED_LAST, INCOMPLETE, BAD_PADDING, BAD_HEAD };

/* Adds the next chunk in the window to the batch. Damage leaves `parsed` at the bad byte or head. */
static enum framing frame_chunk(gostd_opener *opener)
{
    struct pass *pass = &opener->pass;
    const uint8_t *window = opener->backend->in;
    size_t head = pass->parsed + sealed_padding(pass->window + pass->parsed), text = head + SEALED_HEAD_BYTES;
    struct sealed_chunk chunk;

    if (text > pass->filled)
        return INCOMPLETE;
    for (; pass->parsed < head; pass->parsed++)
        if (window[pass->parsed] != 0)
            return BAD_PADDING;
    if (!sealed_head_parse(window + head, pass->window + head, &chunk))
        return BAD_HEAD;
    if (text + chunk.size + SEALED_TAG_BYTES > pass->filled)
        return INCOMPLETE;
    opener->messages[pass->count++] = (struct gostd_message){
        .iv = window + head,
        .iv_size = SEALED_HEAD_BYTES,
        .aad = window + head,
        .aad_size = SEALED_HEAD_BYTES,
        .in = window + text,
        .in_size = chunk.size + SEALED_TAG_BYTES,
        .out = opener->backend->out + text,
        .result = -EBADMSG,
    };
    pass->parsed = text + chunk.size + SEALED_TAG_BYTES;
    return chunk.last ? FRAMED_LAST : FRAMED;
}

/* Tells a chunk that runs past the end of the file because its size is damaged from one that was cut. */
static bool another_chunk_follows(const gostd_opener *opener)
{
    const struct pass *pass = &opener->pass;
    struct sealed_chunk chunk;

    for (size_t at = pass->parsed + SEALED_ALIGNMENT; at + SEALED_FRAME_BYTES <= pass->filled; at += SEALED_ALIGNMENT)
        if (sealed_head_parse(opener->backend->in + at, pass->window + at, &chunk) &&
            at + SEALED_FRAME_BYTES + chunk.size <= pass->filled)
            return true;
    return false;
}

static int report_missing_end(struct pass *pass, struct error *error)
{
    pass->done = true;
    pass->in_gap = false;
    return report_damage(pass, pass->filled, "the end is missing: the data is cut short", error);
}

static int open_batch(gostd_opener *opener, struct error *error)
{
    struct pass *pass = &opener->pass;
    enum framing framing;

    pass->next = pass->count = 0;
    do
        framing = frame_chunk(opener);
    while (framing == FRAMED && !pass->in_gap && pass->count < OPENER_BATCH_MAX);

    /* Whatever stopped the batch is met again once its chunks have been given out. */
    if (pass->count > 0)
        return opener->backend->ops->open(opener->backend, opener->messages, pass->count, error);
    if (framing == INCOMPLETE && !pass->at_end_of_file)
        return read_more(opener, error);
    if (framing == INCOMPLETE && !another_chunk_follows(opener))
        return report_missing_end(pass, error);
    size_t at = pass->parsed;
    pass->parsed = ROUND_UP(at + 1, SEALED_ALIGNMENT); /* A salvage looks for a head at the next place. */
    return report_damage(pass, at, framing == BAD_PADDING ? "padding is damaged" : "a chunk's head is damaged", error);
}

static int take_chunk(gostd_opener *opener, struct error *error)
{
    struct pass *pass = &opener->pass;
    const struct gostd_message *message = &opener->messages[pass->next];
    size_t at = (size_t)((const uint8_t *)message->iv - opener->backend->in);
    struct sealed_chunk chunk;

    sealed_head_parse(message->iv, pass->window + at, &chunk);
    if (message->result < 0) {
        pass->count = 0; /* Its size may be what is damaged, so the next head can be anywhere after its own. */
        pass->parsed = at + SEALED_HEAD_BYTES;
        return report_damage(pass, at, "a chunk is not authentic", error);
    }
    if (chunk.offset != pass->expected && !pass->in_gap)
        return report_damage(pass, at, "a chunk is out of place", error);
    pass->next++;
    if (chunk.offset < pass->expected)
        return 0;
    pass->in_gap = false;
    pass->expected = chunk.offset + chunk.size;
    pass->text = message->out;
    pass->text_size = chunk.size;
    pass->has_end_mark = chunk.last;
    opener->wanted = MAX(opener->wanted, chunk.offset);
    return 0;
}

static int check_nothing_follows(gostd_opener *opener, struct error *error)
{
    struct pass *pass = &opener->pass;

    if (pass->parsed == pass->filled && !pass->at_end_of_file)
        return read_more(opener, error);
    pass->done = true;
    return pass->parsed < pass->filled ? report_damage(pass, pass->parsed, "bytes follow the end mark", error) : 0;
}

int opener_advance(gostd_opener *opener, struct error *error)
{
    struct pass *pass = &opener->pass;
    int r = 0;

    if (pass->failure) {
        *error = pass->reason;
        return pass->failure;
    }
    while (r >= 0 && !pass->done && (opener->wanted >= pass->expected || pass->text_size == 0)) {
        pass->text_size = 0;
        r = pass->next < pass->count ? take_chunk(opener, error)
            : pass->has_end_mark     ? check_nothing_follows(opener, error)
                                     : open_batch(opener, error);
    }
    if (r < 0 && !(opener->salvage && r == -EBADMSG)) {
        pass->failure = r;
        pass->reason = *error;
    }
    return r;
}

int gostd_opener_view(gostd_opener *opener, size_t size, const void **ret_data, size_t *ret_size)
{
    const struct sealed_wrap *unreported = opener->unreported;
    const struct pass *pass = &opener->pass;

    opener->unreported = NULL;
    if (unreported)
        return report_header_damage(unreported, last_error());
    int r = opener_advance(opener, last_error());
    if (r < 0)
        return r;
    size_t left = pass->done ? 0 : pass->expected - opener->wanted;
    *ret_data = pass->done ? opener->backend->out : pass->text + pass->text_size - left;
    *ret_size = MIN(size, left);
    opener->wanted += *ret_size;
    return 0;
}

int gostd_opener_read(gostd_opener *opener, void *data, size_t size, size_t *ret_size)
{
    const void *text;
    int r = gostd_opener_view(opener, size, &text, ret_size);

    if (r >= 0 && *ret_size > 0)
        memcpy(data, text, *ret_size);
    return r;
}

uint64_t gostd_opener_tell(const gostd_opener *opener)
{
    return opener->wanted;
}
