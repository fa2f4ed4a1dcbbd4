#include "daemon/gost/known_answer.h"

static void fill_pattern(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i % 251);
}

void known_message_fill(uint8_t message[KNOWN_MESSAGE_BYTES])
{
    fill_pattern(message, KNOWN_MESSAGE_BYTES);
}

void known_stream_start(struct gost_stream *ret, const struct gost_impl *impl, const struct gost_algorithm *algorithm,
                        bool decrypt)
{
    const char *sbox = algorithm->default_sbox == GOST_SBOX_REQUIRED ? "tc26-z" : NULL;
    struct gost_options options = { .algorithm = algorithm, .sbox = sbox, .decrypt = decrypt };
    struct error never;
    uint8_t key_and_iv[KEY_BYTES];

    fill_pattern(key_and_iv, sizeof key_and_iv);
    gost_stream_init(ret, impl, &options, key_and_iv, &never);
    gost_stream_start(ret, key_and_iv);
}

uint64_t known_answer_of(const uint8_t *output, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ output[i]) * 0x100000001b3;
    return hash;
}
