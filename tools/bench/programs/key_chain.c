/* key_chain ALGORITHM - how many bytes a second one core can make section keys for, with no data to encrypt. */
#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "daemon/gost/known_answer.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SECTIONS = 4096, REPEATS = 15 };

/* Returns the time taken. */
static uint64_t walk(struct gost_stream *ret, const struct gost_impl *impl, const struct gost_algorithm *algorithm)
{
    known_stream_start(ret, impl, algorithm, false);
    uint64_t start = now_ns();
    gost_stream_skip(ret, SECTIONS * ret->section, SECTIONS);
    return now_ns() - start;
}

int main(int argc, char **argv)
{
    const struct gost_algorithm *algorithm = argc == 2 ? gost_algorithm_find(argv[1]) : NULL;
    struct gost_stream expected, stream;
    uint64_t best_ns = NEVER;

    if (!algorithm || !gost_is_seekable(algorithm) || algorithm->rekey == GOST_REKEY_NEVER)
        errx(EXIT_FAILURE, "expected a counter mode that changes its key");
    walk(&expected, gost_impl_find("ref"), algorithm);
    for (int i = 0; i < REPEATS; i++) {
        uint64_t ns = walk(&stream, gost_impl_find(NULL), algorithm);
        best_ns = MIN(best_ns, ns);
        if (memcmp(stream.key.words, expected.key.words, gost_key_words(algorithm->cipher) * sizeof(uint32_t)) != 0)
            errx(EXIT_FAILURE, "the last key differs from the reference's");
    }
    printf("{\"bytes_per_second\": %.0f}\n", (double)stream.position * SECOND / (double)best_ns);
    return EXIT_SUCCESS;
}
