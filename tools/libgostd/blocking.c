/* The blocking calls: cuts input of any size into pieces that the daemon takes, and keeps back the rest. */
#include "tools/libgostd/client.h"

#include "daemon/base/macros.h"

#include <errno.h>
#include <string.h>

enum {
    INLINE_PIECE_MAX = GOSTD_INLINE_MAX - GOSTD_MARGIN,
    WORTH_A_SLOT_BYTES = 4 * MIB, /* Below this, leasing one costs more than it saves. */
};

/* One call's progress. Its input is the stream's held bytes, then `in`. */
struct pass {
    gostd_stream *stream;
    uint64_t flags; /* GOSTD_AAD, or GOSTD_LAST for the final piece. */
    const uint8_t *in;
    size_t in_left;
    uint8_t *out;
    size_t out_size;
    size_t lead;          /* How far the output may run ahead of `in`: what was held at the start. */
    bool in_slots;        /* The caller's own buffers are. */
    gostd_slot *borrowed; /* Input goes in its first half, output in its second. */
};

/* How much of `total` can go to the daemon when more is to come. */
static size_t sendable(const struct gostd_stream_info *info, size_t total)
{
    /* Any byte after a block shows that it is not the padded one; a tag must stay back whole. */
    size_t reserve = info->block_size > 1 ? MIN(info->trailer_size, 1) : info->trailer_size;
    return total < reserve ? 0 : ROUND_DOWN(total - reserve, info->block_size);
}

static size_t piece_limit(const struct pass *pass)
{
    if (pass->in_slots)
        return SIZE_MAX;
    return pass->borrowed ? pass->borrowed->size / 2 - GOSTD_MARGIN : INLINE_PIECE_MAX;
}

static bool has_text_output(const struct pass *pass)
{
    return !pass->stream->info.is_mac && !(pass->flags & GOSTD_AAD);
}

/* Room for the padding or tag that a last piece gains. */
static size_t growth(const gostd_stream *stream)
{
    return !stream->info.trailer_size && (stream->pads || stream->info.tag_size) ? BLOCK_BYTES_MAX : 0;
}

static int exchange(const struct gostd_request *request, struct iovec prefix, size_t *ret_out_size)
{
    struct transfer transfer;

    int r = transfer_send_piece(&transfer, request, prefix);
    if (r == 0)
        r = transfer_finish(request->stream->connection, &transfer);
    if (r == 0)
        *ret_out_size = transfer.call.fields.crypted.out_size;
    return r;
}

static int exchange_through_slot(const gostd_slot *slot, struct gostd_request request, struct iovec prefix,
                                 size_t *ret_out_size)
{
    void *out = request.out;

    memcpy(slot->data, prefix.iov_base, prefix.iov_len);
    memcpy(slot->data + prefix.iov_len, request.in, request.in_size);
    request.in = slot->data;
    request.in_size += prefix.iov_len;
    request.out = slot->data + slot->size / 2;

    int r = exchange(&request, (struct iovec){ 0 }, ret_out_size);
    if (r == 0 && *ret_out_size > 0)
        memcpy(out, request.out, *ret_out_size);
    return r;
}

static void hold(struct pass *pass, size_t size)
{
    gostd_stream *stream = pass->stream;

    if (size == 0)
        return;
    memcpy(stream->held + stream->held_size, pass->in, size);
    stream->held_size += size;
    pass->in += size;
    pass->in_left -= size;
}

/* Sends the next `size` bytes. `ends_call` if they are the last that this call sends. */
static int send_piece(struct pass *pass, size_t size, bool ends_call)
{
    gostd_stream *stream = pass->stream;
    uint8_t front[GOSTD_MARGIN];
    struct iovec prefix = { front, MIN(size, stream->held_size) };
    bool last = ends_call && pass->flags & GOSTD_LAST;
    struct gostd_request request = {
        .stream = stream,
        .flags = last ? pass->flags : pass->flags & ~GOSTD_LAST,
        .in = pass->in,
        .in_size = size - prefix.iov_len,
        .out = pass->out ? pass->out + pass->out_size : NULL,
        .out_room = (has_text_output(pass) ? size : 0) + (last ? growth(stream) : 0),
    };
    size_t out_size = 0;

    memcpy(front, stream->held, prefix.iov_len);
    memmove(stream->held, stream->held + prefix.iov_len, stream->held_size -= prefix.iov_len);
    if (request.in_size > 0)
        pass->in += request.in_size;
    pass->in_left -= request.in_size;
    /* In place, the output would overwrite these. */
    hold(pass, ends_call ? pass->in_left : MIN(pass->in_left, pass->lead - stream->held_size));

    int r = pass->borrowed ? exchange_through_slot(pass->borrowed, request, prefix, &out_size)
                           : exchange(&request, prefix, &out_size);
    pass->out_size += out_size;
    return r;
}

/* After the GPU has failed, the same input goes again inside the socket; but not if the output lies in a slot, where
 * the failed job may have overwritten the input, or may yet overwrite the new output. */
static int send_pieces(struct pass *pass)
{
    gostd_stream *stream = pass->stream;
    size_t total = stream->held_size + pass->in_left;
    bool last = pass->flags & GOSTD_LAST;
    size_t left = last || pass->flags & GOSTD_AAD ? total : sendable(&stream->info, total);

    if (left == 0 && !last)
        hold(pass, pass->in_left);
    for (bool first = true, more = left > 0 || last; more;) {
        const struct pass pass_before = *pass;
        const gostd_stream stream_before = *stream;
        size_t size = left <= piece_limit(pass) ? left : MIN(piece_limit(pass), ROUND_DOWN(left - GOSTD_MARGIN, 32));

        int r = send_piece(pass, size, size == left);
        if (r == 0) {
            first = false;
            more = (left -= size) > 0;
            continue;
        }
        *pass = pass_before;
        *stream = stream_before;
        stream->failed = true;
        if (r != -EAGAIN || pass->in_slots || area_of(stream->connection, pass->out, 1).slot) {
            stream->torn = !first;
            return r;
        }
        gostd_slot_release(pass->borrowed);
        pass->borrowed = NULL;
    }
    return 0;
}

static void choose_way(struct pass *pass)
{
    gostd *connection = pass->stream->connection;
    size_t room = pass->in_left + (pass->flags & GOSTD_LAST ? growth(pass->stream) : 0);
    struct error earlier;

    pass->in_slots = pass->lead == 0 && area_of(connection, pass->in, pass->in_left).slot &&
                     (!has_text_output(pass) || area_of(connection, pass->out, room).slot);
    if (pass->in_slots || pass->in_left < WORTH_A_SLOT_BYTES)
        return;
    earlier = *last_error();
    if (gostd_slot_lease(connection, &pass->borrowed) < 0)
        *last_error() = earlier;
}

static int run_entered(struct pass *pass)
{
    gostd_stream *stream = pass->stream;

    if (!pass->flags && check_verification(stream) < 0)
        return -EINVAL;
    if (stream->submitted)
        return fail(last_error(), EBUSY, "complete the stream's submitted pieces before a blocking call on it");
    if (stream->torn)
        return fail(last_error(), ECANCELED,
                    "an earlier call failed in the middle of this message; restart the stream");
    if (pass->flags & GOSTD_AAD && stream->held_size)
        return fail(last_error(), EINVAL, "associated data must come before the text");
    if ((pass->in_left && !pass->in) || (!pass->out && (has_text_output(pass) || pass->flags & GOSTD_LAST)))
        return fail(last_error(), EINVAL, "a buffer that the call needs is NULL");

    pass->lead = stream->held_size;
    choose_way(pass);
    int r = send_pieces(pass);
    gostd_slot_release(pass->borrowed);
    if (r < 0 && pass->out_size > 0)
        explicit_bzero(pass->out, pass->out_size);
    return r;
}

static int run(gostd_stream *stream, uint64_t flags, const void *in, size_t in_size, void *out, size_t *ret_out_size)
{
    struct pass pass = { .stream = stream, .flags = flags, .in = in, .in_left = in_size, .out = out };

    int r = connection_enter(stream->connection);
    if (r == 0)
        r = connection_leave(stream->connection, run_entered(&pass));
    if (ret_out_size)
        *ret_out_size = r == 0 ? pass.out_size : 0;
    return r;
}

int gostd_aad(gostd_stream *stream, const void *data, size_t size)
{
    return run(stream, GOSTD_AAD, data, size, NULL, NULL);
}

int gostd_update(gostd_stream *stream, const void *in, size_t in_size, void *out, size_t *ret_out_size)
{
    return run(stream, 0, in, in_size, out, ret_out_size);
}

int gostd_finish(gostd_stream *stream, const void *in, size_t in_size, void *out, size_t *ret_out_size)
{
    return run(stream, GOSTD_LAST, in, in_size, out, ret_out_size);
}

int gostd_crypt(gostd *connection, const struct gostd_options *options, const void *in, size_t in_size, void *out,
                size_t *ret_out_size)
{
    gostd_stream *stream;

    if (ret_out_size)
        *ret_out_size = 0;
    int r = gostd_stream_new(connection, options, &stream);
    if (r < 0)
        return r;
    r = gostd_finish(stream, in, in_size, out, ret_out_size);
    gostd_stream_free(stream);
    return r;
}

int gostd_restart(gostd_stream *stream, const void *iv, size_t iv_size)
{
    struct gostd_request request = { .stream = stream, .flags = GOSTD_START, .iv = iv, .iv_size = iv_size };
    size_t nothing;

    int r = connection_enter(stream->connection);
    if (r < 0)
        return r;
    r = exchange(&request, (struct iovec){ 0 }, &nothing);
    if (r == 0) {
        stream->held_size = 0;
        stream->torn = false;
    }
    return connection_leave(stream->connection, r);
}
