/* A client of libgostd 1.0, frozen with its own copy of the declarations. Every later library and daemon must satisfy
 * it unchanged. It calls every function of that version; the answers are those of GOST R 34.13-2015 and RFC 9058.
 *
 * Usage: version1    The daemon holds the sealing keys "old" and "new". */
#include "tests/interface/version1.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define BYTES(literal) literal, sizeof(literal) - 1

#define MAGMA_KEY                                                                                                      \
    "\xff\xee\xdd\xcc\xbb\xaa\x99\x88\x77\x66\x55\x44\x33\x22\x11\x00\xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa\xfb" \
    "\xfc\xfd\xfe\xff"
#define CTR_IV "\x12\x34\x56\x78"
#define CTR_TEXT "\x92\xde\xf0\x6b\x3c\x13\x0a\x59\xdb\x54\xc7\x04\xf8\x18\x9d\x20"
#define CTR_SECRET "\x4e\x98\x11\x0c\x97\xb7\xb9\x3c\x3e\x25\x0d\x93\xd6\xe8\x5d\x69"
#define MGM_KEY                                                                                                        \
    "\x99\xaa\xbb\xcc\xdd\xee\xff\x00\x11\x22\x33\x44\x55\x66\x77\xfe\xdc\xba\x98\x76\x54\x32\x10\x01\x23\x45\x67\x89" \
    "\xab\xcd\xef\x88"
#define MGM_NONCE "\x00\x77\x66\x55\x44\x33\x22\x11"
#define MGM_TEXT "\x22\x33\x44\x55\x66\x77\x00\xff"
#define MGM_SECRET "\x6a\x95\xe1\x42\x6b\x25\x9d\x4e\x33\x4e\xe2\x70\x45\x0b\xec\x9e"
#define AAD_NONCE "\x11\x22\x33\x44\x55\x66\x77\x00\xff\xee\xdd\xcc\xbb\xaa\x99\x88"
#define AAD "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1"
#define AAD_TAG "\x79\x01\xe9\xea\x20\x85\xcd\x24\x7e\xd2\x49\x69\x5f\x9f\x8a\x85"

static gostd *connection;
static char out[256];
static size_t made;

static void check(int passed, const char *condition, int line)
{
    if (!passed) {
        fprintf(stderr, "line %d: %s\nThe last error: %s\n", line, condition, gostd_last_error());
        exit(1);
    }
}

static int holds(const void *bytes, size_t size, const char *want, size_t want_size)
{
    return size == want_size && memcmp(bytes, want, size) == 0;
}

static gostd_stream *new_stream(const char *algorithm, uint32_t flags, const char *key)
{
    gostd_stream *stream = NULL;
    struct gostd_options options = { sizeof options,   algorithm,  flags | GOSTD_IV_LATER,
                                     GOSTD_ENGINE_CPU, .key = key, GOSTD_KEY_SIZE };
    CHECK(gostd_stream_new(connection, &options, &stream) == 0);
    return stream;
}

static void use_streams(void)
{
    struct gostd_options options = { sizeof options, "magma-ctr", .key = BYTES(MAGMA_KEY), BYTES(CTR_IV), .offset = 8 };
    CHECK(gostd_crypt(connection, &options, &CTR_TEXT[8], 8, out, &made) == 0 && holds(out, made, &CTR_SECRET[8], 8));
    options.sbox = "no such set";
    CHECK(gostd_crypt(connection, &options, BYTES(CTR_TEXT), out, &made) == -EINVAL);

    gostd_stream *stream = new_stream("kuznyechik-mgm", 0, MGM_KEY), *clone = NULL;
    struct gostd_stream_info info = { .size = sizeof info };
    CHECK(gostd_stream_describe(stream, &info) == 0);
    CHECK(info.block_size == 1 && info.iv_size == 16 && info.tag_size == 16 && !info.trailer_size && !info.is_mac);
    CHECK(gostd_restart(stream, BYTES(AAD_NONCE)) == 0 && gostd_aad(stream, BYTES(AAD)) == 0);
    CHECK(gostd_stream_clone(stream, &clone) == 0);
    CHECK(gostd_update(stream, "text", 4, out, &made) == 0 && made == 4);
    CHECK(gostd_finish(clone, NULL, 0, out, &made) == 0 && holds(out, made, BYTES(AAD_TAG)));
    gostd_stream_free(clone);
    gostd_stream_free(stream);
}

static void use_a_batch(void)
{
    gostd_stream *stream = new_stream("magma-mgm", GOSTD_DECRYPT, MGM_KEY);
    struct gostd_message messages[] = {
        { BYTES(MGM_NONCE), BYTES(AAD), BYTES(MGM_SECRET), out + 100, 0 },
        { BYTES(MGM_NONCE), NULL, 0, BYTES(MGM_SECRET), out, 0 },
    };
    CHECK(gostd_batch(stream, messages, 2) == -EBADMSG && messages[0].result == -EBADMSG);
    CHECK(holds(out, (size_t)messages[1].result, BYTES(MGM_TEXT)));
    gostd_stream_free(stream);
}

static size_t submit_and_complete(struct gostd_request request)
{
    struct gostd_completion done = { .size = sizeof done };
    request.user = &done;
    CHECK(gostd_submit(&request) == 0);
    while (gostd_complete(connection, 0, &done) == 0)
        CHECK(poll(&(struct pollfd){ .fd = gostd_fd(connection), .events = POLLIN }, 1, 60000) == 1);
    CHECK(done.user == &done && done.result == 0 && done.engine == GOSTD_ENGINE_CPU);
    return done.out_size;
}

static void use_a_slot(void)
{
    gostd_slot *slot = NULL;
    CHECK(gostd_slot_lease(connection, &slot) == 0 && gostd_slot_size(slot) >= 65536);
    char *data = memcpy(gostd_slot_data(slot), BYTES(CTR_TEXT));
    gostd_stream *stream = new_stream("magma-ctr", 0, MAGMA_KEY);
    made = submit_and_complete((struct gostd_request){ sizeof(struct gostd_request), stream, NULL,
                                                       GOSTD_START | GOSTD_LAST, BYTES(CTR_IV), data, 16, data + 64, 16,
                                                       NULL, 0 });
    CHECK(holds(data + 64, made, BYTES(CTR_SECRET)));
    gostd_stream_free(stream);

    static uint8_t header[GOSTD_SEALED_HEADER_SIZE];
    struct gostd_seal_options options = { sizeof options, .engine = GOSTD_ENGINE_CPU, "old" };
    CHECK(gostd_seal_stream_new(connection, &options, header, &stream) == 0);
    made = submit_and_complete((struct gostd_request){ sizeof(struct gostd_request), stream, .flags = GOSTD_LAST,
                                                       .in = data, 16, data + 64, gostd_sealed_room(16) });
    CHECK(made > 16 && made <= gostd_sealed_room(16));
    gostd_stream_free(stream);
    gostd_slot_release(slot);
}

static void seal(const struct gostd_file *file)
{
    gostd_sealer *sealer = NULL;
    void *space = NULL;
    struct gostd_seal_options options = { sizeof options, .key_name = "old" };
    CHECK(gostd_sealer_new(connection, &options, file, &sealer) == 0);
    CHECK(gostd_sealer_write(sealer, BYTES("sealed ")) == 0 && gostd_sealer_flush(sealer) == 0);
    CHECK(gostd_sealer_reserve(sealer, &space, &made) == 0 && made >= 4);
    memcpy(space, BYTES("text"));
    CHECK(gostd_sealer_commit(sealer, 4) == 0 && gostd_sealer_finish(sealer) == 0);
    gostd_sealer_free(sealer);
}

static void use_a_sealed_file(void)
{
    FILE *temporary = tmpfile();
    CHECK(temporary != NULL);
    int fd = fileno(temporary);
    struct gostd_file file = { .size = sizeof file, fd };
    seal(&file);
    CHECK(lseek(fd, 0, SEEK_SET) == 0 && gostd_rekey(connection, fd, "new") == 0);

    struct gostd_sealed_info info = { .size = sizeof info };
    CHECK(lseek(fd, 0, SEEK_SET) == 0 && gostd_inspect(&file, &info) == 0);
    CHECK(info.has_end && info.plaintext_size == 11 && strlen(info.fingerprints[0]) == 32 && !info.fingerprints[1][0]);

    gostd_opener *opener = NULL;
    const void *view = NULL;
    uint64_t size = 0;
    CHECK(lseek(fd, 0, SEEK_SET) == 0 && gostd_opener_new(connection, NULL, &file, &opener) == 0);
    CHECK(gostd_opener_read(opener, out, 1, &made) == 0 && holds(out, made, BYTES("s")));
    CHECK(gostd_opener_size(opener, &size) == 0 && size == 11 && gostd_opener_seek(opener, 10) == 0);
    CHECK(gostd_opener_view(opener, 100, &view, &made) == 0 && holds(view, made, BYTES("t")));
    CHECK(gostd_opener_tell(opener) == 11);
    gostd_opener_free(opener);
    fclose(temporary);
}

static void use_a_query(void)
{
    gostd_records *records = NULL;
    CHECK(gostd_query(connection, "status", NULL, &records) == 0 && gostd_records_count(records) > 0);
    CHECK(strcmp(gostd_records_field(records, 0, 0), "record=daemon") == 0);
    CHECK(gostd_records_get(records, 0, "version") != NULL && gostd_version()[0] != '\0');
    gostd_records_free(records);
}

int main(void)
{
    struct gostd_connect_options options = { sizeof options, NULL, 60000 };
    CHECK(gostd_connect(&options, &connection) == 0);
    use_streams();
    use_a_batch();
    use_a_slot();
    use_a_sealed_file();
    use_a_query();
    gostd_disconnect(connection);
    puts("version 1 works");
    return 0;
}
