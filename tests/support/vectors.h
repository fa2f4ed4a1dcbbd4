/* vectors.h - reads standard.txt and peers.txt, the known answers in the folder that GOSTD_VECTORS names.
 *
 * A line is: ALGORITHM SBOX SECTION PADDING KEY IV AAD INPUT OUTPUT TAG SOURCE, with `-` for what is absent or empty.
 * Data is hex, zero:SIZE or gen:SIZE:SEED. OUTPUT, which leaves out the tag, may also be sha256:HEX or tail:HEX. */
#pragma once

#include "daemon/gost/stream.h"

#include <stdio.h>

struct message {
    struct gost_options options;
    uint8_t key[KEY_BYTES], iv[BLOCK_BYTES_MAX];
    uint8_t *aad, *text;
    size_t aad_size, size;
};

/* All zeroes is before the first. */
struct vector {
    struct message message;
    const char *file;
    unsigned line;

    const char *output, *tag;
    size_t files_opened;
    FILE *source;
    char fields[8192];
};

bool vectors_found(void);

/* Moves to the next vector whose algorithm and size of IV gostd serves. False after the last. */
bool vector_next(struct vector *vector);

/* `output` is all that encryption wrote, with the tag. */
bool vector_matches(const struct vector *vector, const uint8_t *output, size_t size);
