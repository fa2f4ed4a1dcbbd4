#include "daemon/gost/absorb.h"

#include "daemon/base/bytes.h"
#include "daemon/base/macros.h"

static void absorb_blocks(struct gost_stream *stream, const uint8_t *data, size_t size)
{
    if (stream->algorithm->mode == GOST_MGM) {
        struct mgm mgm = gost_stream_mgm(stream);
        mgm_absorb(&mgm, data, size);
        return;
    }

    enum gost_chain chain = stream->algorithm->mode == GOST_IMIT ? GOST_CHAIN_IMIT : GOST_CHAIN_CBC;
    for (size_t span; size > 0; data += span, size -= span) {
        gost_stream_rekey_if_due(stream);
        span = MIN(size, stream->section_end - stream->position);
        gost_stream_ops(stream)->chain(&stream->key, chain, stream->state, NULL, data, span / stream->block_size);
        stream->position += span;
    }
}

void gost_absorb(struct gost_stream *stream, const uint8_t *data, size_t size)
{
    size_t n = stream->block_size, top_up = MIN(size, n - stream->held);

    if (size == 0)
        return;
    memcpy(stream->partial + stream->held, data, top_up);
    stream->held += top_up;
    if (top_up == size)
        return;

    size_t whole = ROUND_DOWN(size - top_up - 1, n);
    absorb_blocks(stream, stream->partial, n);
    absorb_blocks(stream, data + top_up, whole);
    stream->held = (uint8_t)(size - top_up - whole);
    memcpy(stream->partial, data + top_up + whole, stream->held);
}

void gost_absorb_flush(struct gost_stream *stream)
{
    absorb_blocks(stream, stream->partial, stream->held);
    stream->held = 0;
}

/* Multiplies by x in the block's field. */
static void double_block(uint8_t *block, size_t n)
{
    uint8_t carry = (uint8_t)(-(block[0] >> 7) & (n == 16 ? 0x87 : 0x1b));

    for (size_t i = 0; i < n; i++)
        block[i] = (uint8_t)(block[i] << 1 ^ (i + 1 < n ? block[i + 1] >> 7 : carry));
}

static void mask_last_omac_block(struct gost_stream *stream)
{
    size_t n = stream->block_size;
    uint8_t subkey[BLOCK_BYTES_MAX] = { 0 };

    gost_stream_ops(stream)->encrypt(&stream->key, subkey, subkey, 1);
    double_block(subkey, n);
    if (stream->held < n) {
        stream->partial[stream->held] = 0x80;
        double_block(subkey, n);
    }
    xor_bytes(stream->partial, stream->partial, subkey, n);
}

void gost_absorb_finish(struct gost_stream *stream, uint8_t *tag)
{
    static const uint8_t zeros[BLOCK_BYTES_MAX];
    size_t n = stream->block_size;
    bool omac = stream->algorithm->mode == GOST_OMAC;

    memset(stream->partial + stream->held, 0, n - stream->held);
    if (omac)
        mask_last_omac_block(stream);
    if (omac || stream->held)
        absorb_blocks(stream, stream->partial, n);
    if (!omac && stream->position == n) /* 28147-89 defines its MAC for two blocks or more. */
        absorb_blocks(stream, zeros, n);
    memcpy(tag, stream->state, stream->tag_size);
}
