/* stream.h - one message under one key: its settings, and how far it has come. A plain value: copy it to fork it,
 * and wipe it when done. plan.h feeds it; crypt.h does so in one call. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/gost/algorithm.h"
#include "daemon/gost/mgm.h"

struct gost_options {
    const struct gost_algorithm *algorithm;
    const char *sbox; /* NULL or empty for the default. */
    bool decrypt, no_pad;
    bool has_section;
    uint64_t section; /* 0 never changes the key. */
    size_t tag_size;  /* 0 for the default. */
};

struct gost_stream {
    const struct gost_algorithm *algorithm;
    const struct gost_impl *impl;
    uint64_t section;
    struct gost_key first_key;
    uint8_t block_size, tag_size;
    bool decrypt, pad;

    /* The message. */
    struct gost_key key;
    uint8_t next_key[KEY_BYTES];      /* In key meshing, from the second section on. */
    uint64_t position;                /* Bytes of text so far. */
    uint64_t section_end;             /* The position at which `key` changes next. */
    uint8_t state[BLOCK_BYTES_MAX];   /* The current block's counter, or the feedback. */
    uint8_t partial[BLOCK_BYTES_MAX]; /* The bytes of an unfinished block. */
    uint8_t held;                     /* How many of them MGM or a MAC has yet to absorb. */
    bool open;                        /* It has started, and not ended. */
    struct {
        uint8_t z[BLOCK_BYTES_MAX], sum[BLOCK_BYTES_MAX];
        uint64_t aad_size;
        bool in_text;
    } mgm;
};

/* Checks the options and expands the key. Returns 0 or -EINVAL. */
int gost_stream_init(struct gost_stream *ret, const struct gost_impl *impl, const struct gost_options *options,
                     const uint8_t key[KEY_BYTES], struct error *error);

/* Returns 0, or -EINVAL for an IV that the algorithm does not allow. */
int gost_stream_check_iv(const struct gost_stream *stream, const uint8_t *iv, size_t iv_size, struct error *error);

/* Starts a message afresh, under an IV that has passed the check. */
void gost_stream_start(struct gost_stream *stream, const uint8_t *iv);

/* Returns 0 if a new message may skip to `offset`, otherwise -EINVAL or -EMSGSIZE. */
int gost_stream_check_offset(const struct gost_stream *stream, uint64_t offset, struct error *error);

/* Skips towards `offset` by at most `key_changes` sections. True once there. */
bool gost_stream_skip(struct gost_stream *stream, uint64_t offset, unsigned key_changes);

/* At a block boundary: moves to the next section's key if this one is used up. */
void gost_stream_rekey_if_due(struct gost_stream *stream);

/* Steps the counter of CTR, CNT or MGM. */
void gost_stream_count(struct gost_stream *stream, uint64_t blocks);

static inline const struct gost_cipher_ops *gost_stream_ops(const struct gost_stream *stream)
{
    return gost_ops(stream->impl, stream->algorithm->cipher);
}

static inline struct mgm gost_stream_mgm(struct gost_stream *stream)
{
    return (struct mgm){ gost_stream_ops(stream), &stream->key, stream->state, stream->mgm.z, stream->mgm.sum };
}
