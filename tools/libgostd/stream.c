/* Opening, copying and freeing streams. */
#include "tools/libgostd/client.h"

#include "daemon/base/macros.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { WIRE_FLAGS = GOSTD_DECRYPT | GOSTD_NO_PAD | GOSTD_NO_REKEY | GOSTD_IV_LATER };

void stream_free(gostd_stream *stream)
{
    gostd *connection = stream->connection;

    for (size_t i = 0; i < GOSTD_DEPTH_MAX; i++)
        if (connection->submitted[i].stream == stream)
            connection->submitted[i].stream = NULL;
    connection->streams[stream->number] = NULL;
    explicit_bzero(stream, sizeof *stream);
    free(stream);
}

static int open_entered(gostd *connection, struct call *call, const struct outgoing *outgoing, uint32_t *number,
                        gostd_stream **ret)
{
    for (*number = 0; connection->streams[*number];)
        if (++*number == STREAMS_MAX)
            return fail(last_error(), EBUSY, "a connection has at most %d streams", STREAMS_MAX);

    gostd_stream *stream = malloc(sizeof *stream);
    int r = stream ? call_run(connection, call, outgoing) : fail(last_error(), ENOMEM, "out of memory");
    if (r < 0) {
        free(stream);
        return r;
    }

    const struct wire_opened *opened = &call->fields.opened;
    *stream = (gostd_stream){
        .connection = connection,
        .number = *number,
        .info = { sizeof stream->info, MAX(MIN(opened->block_size, BLOCK_BYTES_MAX), 1), opened->iv_size,
                  MIN(opened->tag_size, BLOCK_BYTES_MAX), MIN(opened->trailer_size, BLOCK_BYTES_MAX), opened->is_mac,
                  0 },
        .pads = opened->pads,
    };
    *ret = connection->streams[*number] = stream;
    return 0;
}

int stream_open(gostd *connection, struct call *call, const struct outgoing *outgoing, uint32_t *number,
                gostd_stream **ret)
{
    int r = connection_enter(connection);
    return r < 0 ? r : connection_leave(connection, open_entered(connection, call, outgoing, number, ret));
}

int copy_name(char field[NAME_BYTES_MAX], const char *name, const char *what)
{
    size_t length = name ? strlen(name) : 0;

    if (length >= NAME_BYTES_MAX)
        return fail(last_error(), EINVAL, "unknown %s: no name has over %d bytes", what, NAME_BYTES_MAX - 1);
    memcpy(field, name ? name : "", length + 1);
    return 0;
}

int copy_key(char name_field[NAME_BYTES_MAX], uint8_t key_field[KEY_BYTES], const char *name, const void *key,
             size_t key_size)
{
    if (name && (key || key_size))
        return fail(last_error(), EINVAL, "give a key or the name of one, not both");
    if (name && !*name)
        return fail(last_error(), ENOKEY, "the key's name is empty");
    if (name)
        return copy_name(name_field, name, "key");
    if (!key || key_size != KEY_BYTES)
        return fail(last_error(), ENOKEY, "a key has %d bytes, but this one has %zu", KEY_BYTES, key ? key_size : 0);
    memcpy(key_field, key, KEY_BYTES);
    return 0;
}

uint32_t copy_iv(uint8_t field[BLOCK_BYTES_MAX], const void *iv, size_t size)
{
    if (!iv)
        return 0;
    if (size == BLOCK_BYTES_MAX) /* Apart, so that it is one move: a batch has a thousand. */
        memcpy(field, iv, BLOCK_BYTES_MAX);
    else
        memcpy(field, iv, MIN(size, BLOCK_BYTES_MAX));
    return (uint32_t)MIN(size, UINT32_MAX);
}

static int encode_options(struct wire_open *open, const struct gostd_options *options)
{
    if (options->flags & ~(WIRE_FLAGS | GOSTD_UNVERIFIED))
        return fail(last_error(), ENOTSUP, "the stream has a flag that libgostd " GOSTD_VERSION " does not know");
    open->flags = options->flags & WIRE_FLAGS;
    open->engine = options->engine;
    open->tag_size = (uint32_t)MIN(options->tag_size, UINT32_MAX);
    open->section = options->section;
    open->offset = options->offset;
    open->iv_size = copy_iv(open->iv, options->iv, options->iv_size);

    int r = copy_name(open->algorithm, options->algorithm, "algorithm");
    if (r == 0)
        r = copy_name(open->sbox, options->sbox, "S-box set");
    return r < 0 ? r : copy_key(open->key_name, open->key, options->key_name, options->key, options->key_size);
}

int gostd_stream_new(gostd *connection, const struct gostd_options *options, gostd_stream **ret)
{
    struct gostd_options ours;
    struct wire_open open = { 0 };
    struct call call = { 0 };

    int r = import_struct(&ours, sizeof ours, options);
    if (r == 0)
        r = encode_options(&open, &ours);
    if (r == 0)
        r = stream_open(connection, &call, &(struct outgoing){ WIRE_OPEN, &open, .fields_size = sizeof open },
                        &open.stream, ret);
    explicit_bzero(&open, sizeof open);
    if (r < 0)
        return r;
    (*ret)->guards_plaintext = ours.flags & GOSTD_DECRYPT && (*ret)->info.tag_size && !(ours.flags & GOSTD_UNVERIFIED);
    return 0;
}

static int clone_entered(gostd_stream *stream, gostd_stream **ret)
{
    struct wire_stream fields = { .stream = stream->number };
    struct call call = { 0 };

    int r = open_entered(stream->connection, &call,
                         &(struct outgoing){ WIRE_CLONE, &fields, .fields_size = sizeof fields }, &fields.copy, ret);
    if (r < 0)
        return r;
    **ret = *stream;
    (*ret)->number = fields.copy;
    (*ret)->submitted = 0;
    return 0;
}

int gostd_stream_clone(gostd_stream *stream, gostd_stream **ret)
{
    int r = connection_enter(stream->connection);
    return r < 0 ? r : connection_leave(stream->connection, clone_entered(stream, ret));
}

int gostd_stream_describe(gostd_stream *stream, struct gostd_stream_info *info)
{
    return export_struct(info, &stream->info, sizeof stream->info);
}

void gostd_stream_free(gostd_stream *stream)
{
    if (stream) {
        struct wire_stream fields = { .stream = stream->number };
        gostd *connection = stream->connection;
        bool entered =
            say_farewell(connection, &(struct outgoing){ WIRE_CLOSE, &fields, .fields_size = sizeof fields });

        stream_free(stream);
        if (entered)
            connection_leave(connection, 0);
    }
}
