#include "daemon/gost/stream.h"

#include "daemon/base/macros.h"
#include "daemon/base/units.h"
#include "daemon/gost/constants.h"
#include "daemon/gost/counter.h"
#include "daemon/gost/mgm.h"

#include <errno.h>
#include <inttypes.h>

/* Returns the set's index. */
static int choose_sbox(const struct gost_options *options, struct error *error)
{
    const struct gost_algorithm *algorithm = options->algorithm;
    bool named = options->sbox && *options->sbox;

    if (named && algorithm->cipher != JOB_GOST89)
        return fail(error, EINVAL, "%s has a fixed S-box; only GOST 28147-89 takes a set", algorithm->name);

    int sbox = named ? gost_sbox_find(options->sbox) : algorithm->default_sbox;
    if (sbox >= 0)
        return sbox;
    if (named)
        error_set(error, "unknown S-box set \"%.60s\"; choose from", options->sbox);
    else
        error_set(error, "%s has no default S-box set; choose from", algorithm->name);
    for (size_t i = 0; i < JOB_SBOX_SETS; i++)
        error_set(error, "%s%s %s", error->text, i ? "," : "", gost_sboxes[i].name);
    return -EINVAL;
}

static int check_options(const struct gost_options *options, struct error *error)
{
    const struct gost_algorithm *algorithm = options->algorithm;
    size_t n = gost_block_size(algorithm->cipher), shortest_tag = algorithm->mode == GOST_MGM ? 4 : 1;
    uint64_t section = options->has_section ? options->section : 0;

    if (options->decrypt && gost_is_mac(algorithm))
        return fail(error, EINVAL, "%s is a MAC, and cannot decrypt", algorithm->name);
    if (section && algorithm->rekey == GOST_REKEY_NEVER)
        return fail(error, EINVAL, "%s never changes its key, so it takes no section size", algorithm->name);
    if (section % n)
        return fail(error, EINVAL, "a section of %" PRIu64 " bytes is not a multiple of %s's %zu-byte block", section,
                    algorithm->name, n);
    if (options->tag_size && !gost_default_tag_size(algorithm))
        return fail(error, EINVAL, "%s has no tag, so it takes no tag size", algorithm->name);
    if (options->tag_size && (options->tag_size < shortest_tag || options->tag_size > n))
        return fail(error, EINVAL, "%s's tag has %zu to %zu bytes, not %zu", algorithm->name, shortest_tag, n,
                    options->tag_size);
    return 0;
}

int gost_stream_init(struct gost_stream *ret, const struct gost_impl *impl, const struct gost_options *options,
                     const uint8_t key[KEY_BYTES], struct error *error)
{
    const struct gost_algorithm *algorithm = options->algorithm;

    int r = check_options(options, error);
    if (r < 0)
        return r;
    int sbox = choose_sbox(options, error);
    if (sbox < 0)
        return sbox;

    *ret = (struct gost_stream){
        .algorithm = algorithm,
        .impl = impl,
        .first_key = { .cipher = algorithm->cipher, .sbox = (uint8_t)sbox },
        .section = options->has_section ? options->section : algorithm->default_section,
        .block_size = (uint8_t)gost_block_size(algorithm->cipher),
        .tag_size = (uint8_t)(options->tag_size ? options->tag_size : gost_default_tag_size(algorithm)),
        .decrypt = options->decrypt,
        .pad = algorithm->pads && !options->no_pad,
    };
    gost_stream_ops(ret)->expand(&ret->first_key, key);
    return 0;
}

int gost_stream_check_iv(const struct gost_stream *stream, const uint8_t *iv, size_t iv_size, struct error *error)
{
    const char *name = stream->algorithm->name;
    size_t wanted = gost_iv_size(stream->algorithm);

    if (iv_size && !wanted)
        return fail(error, EINVAL, "%s takes no IV, but was given %zu bytes", name, iv_size);
    if (iv_size != wanted)
        return fail(error, EINVAL, "%s needs an IV of %zu bytes (%zu hex digits), but was given %zu bytes", name,
                    wanted, 2 * wanted, iv_size);
    if (stream->algorithm->mode == GOST_MGM && iv[0] & 0x80)
        return fail(error, EINVAL, "the top bit of an MGM nonce must be 0: its first byte is at most 7f");
    return 0;
}

void gost_stream_start(struct gost_stream *stream, const uint8_t *iv)
{
    size_t iv_size = gost_iv_size(stream->algorithm);

    stream->open = true;
    stream->key = stream->first_key;
    stream->position = stream->held = 0;
    stream->section_end = stream->section ? stream->section : UINT64_MAX;
    memset(&stream->mgm, 0, sizeof stream->mgm);
    memset(stream->state, 0, sizeof stream->state);
    if (iv_size)
        memcpy(stream->state, iv, iv_size);

    if (stream->algorithm->mode == GOST_CNT)
        gost_stream_ops(stream)->encrypt(&stream->key, stream->state, stream->state, 1);
    if (stream->algorithm->mode == GOST_MGM) {
        struct mgm mgm = gost_stream_mgm(stream);
        mgm_start(&mgm, iv);
    }
}

static void rekey_by_acpkm(struct gost_stream *stream, const struct gost_cipher_ops *ops)
{
    uint8_t next[KEY_BYTES];

    for (size_t i = 0; i < KEY_BYTES; i++)
        next[i] = (uint8_t)(0x80 + i);
    ops->encrypt(&stream->key, next, next, KEY_BYTES / stream->block_size);
    ops->expand(&stream->key, next);
}

/* The new key encrypts the state, and makes the key after it on the way: one wait for the cipher instead of two. */
static void rekey_by_meshing(struct gost_stream *stream, const struct gost_cipher_ops *ops)
{
    uint8_t unused[8] = { 0 };

    if (stream->section_end == stream->section)
        ops->mesh(&stream->key, unused, stream->next_key);
    ops->expand(&stream->key, stream->next_key);
    ops->mesh(&stream->key, stream->algorithm->mode == GOST_IMIT ? unused : stream->state, stream->next_key);
}

void gost_stream_rekey_if_due(struct gost_stream *stream)
{
    if (stream->position < stream->section_end)
        return;

    if (stream->algorithm->rekey == GOST_REKEY_ACPKM)
        rekey_by_acpkm(stream, gost_stream_ops(stream));
    else
        rekey_by_meshing(stream, gost_stream_ops(stream));
    if (__builtin_add_overflow(stream->section_end, stream->section, &stream->section_end))
        stream->section_end = UINT64_MAX;
}

void gost_stream_count(struct gost_stream *stream, uint64_t blocks)
{
    if (stream->algorithm->mode == GOST_CNT)
        cnt_add(stream->state, blocks);
    else
        right_half_add(stream->state, stream->block_size, blocks);
}

int gost_stream_check_offset(const struct gost_stream *stream, uint64_t offset, struct error *error)
{
    const char *name = stream->algorithm->name;
    uint64_t limit = gost_message_limit(stream->algorithm);

    if (offset && !gost_is_seekable(stream->algorithm))
        return fail(error, EINVAL, "%s is not a counter mode, so it takes no offset", name);
    if (offset > limit)
        return fail(error, EMSGSIZE, "the offset is past %s's limit of %s for one IV", name, format_size(limit).text);
    if (stream->section && offset / stream->section > SEEK_SECTIONS_MAX)
        return fail(error, EMSGSIZE, "the offset needs too long a chain of keys; with this section it is at most %s",
                    format_size(stream->section * SEEK_SECTIONS_MAX).text);
    return 0;
}

bool gost_stream_skip(struct gost_stream *stream, uint64_t offset, unsigned key_changes)
{
    for (unsigned done = 0; stream->position < offset && done <= key_changes; done++) {
        gost_stream_rekey_if_due(stream);
        uint64_t span = MIN(offset, stream->section_end) - stream->position;
        gost_stream_count(stream, span / stream->block_size);
        stream->position += span;
    }
    return stream->position >= offset;
}
