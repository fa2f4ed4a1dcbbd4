/* Random messages, with their answers from gost_crypt(). */
#include "tests/soak/soak.h"

#include "daemon/base/macros.h"
#include "daemon/gost/constants.h"
#include "daemon/gost/crypt.h"

#include <stdio.h>
#include <string.h>

enum { AAD_MAX = 48 };

struct gostd_options options_for(const struct gost_algorithm *algorithm)
{
    bool decrypt = !gost_is_mac(algorithm) && random_below(2);
    bool insists = gost_is_parallel(algorithm, decrypt) && random_below(4) > 0;

    return (struct gostd_options){
        .size = sizeof(struct gostd_options),
        .algorithm = algorithm->name,
        .flags = GOSTD_IV_LATER | (decrypt ? GOSTD_DECRYPT | GOSTD_UNVERIFIED : 0),
        .engine = insists ? engine_under_test : GOSTD_ENGINE_AUTO,
        .key = random_bytes(KEY_BYTES),
        .key_size = KEY_BYTES,
        .sbox = algorithm->cipher == JOB_GOST89 ? gost_sboxes[random_below(JOB_SBOX_SETS)].name : NULL,
    };
}

static size_t encrypt(const struct gostd_options *options, const struct sample *sample, uint8_t *out)
{
    struct gost_options settings = { .algorithm = gost_algorithm_find(options->algorithm), .sbox = options->sbox };
    struct gost_stream stream;
    struct error error = { "" };

    ssize_t r = gost_stream_init(&stream, gost_impl_find(NULL), &settings, options->key, &error);
    if (r == 0)
        gost_stream_start(&stream, sample->iv);
    if (r == 0 && sample->aad_size)
        r = gost_crypt(&stream, GOST_AAD, out, sample->aad, sample->aad_size, &error);
    if (r == 0)
        r = gost_crypt(&stream, GOST_LAST, out, sample->in, sample->in_size, &error);
    expect_true(r >= 0, error.text);
    return (size_t)r;
}

struct sample sample_make(const struct gostd_options *options, size_t text_size, uint8_t *room)
{
    const struct gost_algorithm *algorithm = gost_algorithm_find(options->algorithm);
    struct sample sample = { .iv_size = gost_iv_size(algorithm), .in_size = text_size, .out = room };

    if (gost_needs_whole_blocks(algorithm) && !algorithm->pads)
        sample.in_size = ROUND_DOWN(text_size, gost_block_size(algorithm->cipher));
    if (algorithm->mode == GOST_MGM)
        sample.aad_size = random_size(AAD_MAX) + (text_size == 0);
    do
        sample.iv = random_bytes(BLOCK_BYTES_MAX);
    while (algorithm->mode == GOST_MGM && sample.iv[0] & 0x80);
    sample.aad = random_bytes(sample.aad_size);
    sample.in = random_bytes(sample.in_size);
    sample.out_size = encrypt(options, &sample, room);

    struct sample reverse = sample;
    reverse.in = sample.out, reverse.in_size = sample.out_size;
    reverse.out = sample.in, reverse.out_size = sample.in_size;
    return options->flags & GOSTD_DECRYPT ? reverse : sample;
}

void sample_check(const struct sample *sample, const uint8_t *out, size_t out_size, const char *what)
{
    char description[ERROR_TEXT_MAX];

    if (out_size != sample->out_size || memcmp(out, sample->out, out_size) != 0) {
        snprintf(description, sizeof description, "%s, %zu bytes in and %zu out", what, sample->in_size, out_size);
        expect_true(false, description);
    }
    tally->answers++;
}
