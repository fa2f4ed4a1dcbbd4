/* The declarations of gostd.h as released in 1.0, without its comments. Never change them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GOSTD_KEY_SIZE = 32,
    GOSTD_MARGIN = 32,
    GOSTD_ALIGNMENT = 16,
    GOSTD_INLINE_MAX = 128 * 1024,
    GOSTD_MESSAGE_MAX = 120 * 1024,
    GOSTD_BATCH_MAX = 1024,
    GOSTD_DEPTH_MAX = 16,
};
const char *gostd_version(void);
const char *gostd_last_error(void);
typedef struct gostd gostd;
struct gostd_connect_options {
    size_t size;
    const char *socket;
    int64_t timeout_ms;
};
int gostd_connect(const struct gostd_connect_options *options, gostd **ret);
void gostd_disconnect(gostd *connection);
typedef struct gostd_stream gostd_stream;
enum gostd_engine {
    GOSTD_ENGINE_AUTO,
    GOSTD_ENGINE_CPU,
    GOSTD_ENGINE_GPU,
};
enum {
    GOSTD_DECRYPT = 1 << 0,
    GOSTD_NO_PAD = 1 << 1,
    GOSTD_NO_REKEY = 1 << 2,
    GOSTD_IV_LATER = 1 << 3,
    GOSTD_UNVERIFIED = 1 << 4,
};
struct gostd_options {
    size_t size;
    const char *algorithm;
    uint32_t flags;
    uint32_t engine;
    const char *key_name;
    const void *key;
    size_t key_size;
    const void *iv;
    size_t iv_size;
    const char *sbox;
    uint64_t section;
    uint64_t offset;
    size_t tag_size;
};
struct gostd_stream_info {
    size_t size;
    size_t block_size;
    size_t iv_size;
    size_t tag_size;
    size_t trailer_size;
    uint32_t is_mac;
    uint32_t unused;
};
int gostd_stream_new(gostd *connection, const struct gostd_options *options, gostd_stream **ret);
int gostd_stream_clone(gostd_stream *stream, gostd_stream **ret);
int gostd_stream_describe(gostd_stream *stream, struct gostd_stream_info *info);
void gostd_stream_free(gostd_stream *stream);
int gostd_restart(gostd_stream *stream, const void *iv, size_t iv_size);
int gostd_aad(gostd_stream *stream, const void *data, size_t size);
int gostd_update(gostd_stream *stream, const void *in, size_t in_size, void *out, size_t *ret_out_size);
int gostd_finish(gostd_stream *stream, const void *in, size_t in_size, void *out, size_t *ret_out_size);
int gostd_crypt(gostd *connection, const struct gostd_options *options, const void *in, size_t in_size, void *out,
                size_t *ret_out_size);
struct gostd_message {
    const void *iv;
    size_t iv_size;
    const void *aad;
    size_t aad_size;
    const void *in;
    size_t in_size;
    void *out;
    int64_t result;
};
int gostd_batch(gostd_stream *stream, struct gostd_message *messages, size_t count);
typedef struct gostd_slot gostd_slot;
int gostd_slot_lease(gostd *connection, gostd_slot **ret);
void *gostd_slot_data(const gostd_slot *slot);
size_t gostd_slot_size(const gostd_slot *slot);
void gostd_slot_release(gostd_slot *slot);
enum {
    GOSTD_LAST = 1 << 0,
    GOSTD_AAD = 1 << 1,
    GOSTD_START = 1 << 2,
};
struct gostd_request {
    size_t size;
    gostd_stream *stream;
    void *user;
    uint64_t flags;
    const void *iv;
    size_t iv_size;
    const void *in;
    size_t in_size;
    void *out;
    size_t out_room;
    struct gostd_message *messages;
    size_t message_count;
};
struct gostd_completion {
    size_t size;
    void *user;
    int32_t result;
    uint32_t engine;
    size_t out_size;
};
int gostd_submit(const struct gostd_request *request);
int gostd_complete(gostd *connection, int wait, struct gostd_completion *completion);
int gostd_fd(const gostd *connection);
struct gostd_file {
    size_t size;
    int64_t fd;
    void *user;
    int64_t (*read)(void *user, void *data, size_t size);
    int64_t (*write)(void *user, const void *data, size_t size);
    int64_t (*seek)(void *user, int64_t offset, int whence);
};
enum {
    GOSTD_SEALED_HEADER_SIZE = 8192,
    GOSTD_SEALED_CHUNK_SIZE = 65504,
    GOSTD_FINGERPRINT_TEXT = 33,
};
enum {
    GOSTD_SALVAGE = 1 << 0,
};
struct gostd_seal_options {
    size_t size;
    uint32_t flags;
    uint32_t engine;
    const char *key_name;
    const void *key;
    size_t key_size;
};
typedef struct gostd_sealer gostd_sealer;
int gostd_sealer_new(gostd *connection, const struct gostd_seal_options *options, const struct gostd_file *file,
                     gostd_sealer **ret);
int gostd_sealer_write(gostd_sealer *sealer, const void *data, size_t size);
int gostd_sealer_reserve(gostd_sealer *sealer, void **ret_data, size_t *ret_room);
int gostd_sealer_commit(gostd_sealer *sealer, size_t size);
int gostd_sealer_flush(gostd_sealer *sealer);
int gostd_sealer_finish(gostd_sealer *sealer);
void gostd_sealer_free(gostd_sealer *sealer);
typedef struct gostd_opener gostd_opener;
int gostd_opener_new(gostd *connection, const struct gostd_seal_options *options, const struct gostd_file *file,
                     gostd_opener **ret);
int gostd_opener_read(gostd_opener *opener, void *data, size_t size, size_t *ret_size);
int gostd_opener_view(gostd_opener *opener, size_t size, const void **ret_data, size_t *ret_size);
int gostd_opener_seek(gostd_opener *opener, uint64_t offset);
uint64_t gostd_opener_tell(const gostd_opener *opener);
int gostd_opener_size(gostd_opener *opener, uint64_t *ret_size);
void gostd_opener_free(gostd_opener *opener);
int gostd_rekey(gostd *connection, int fd, const char *key_name);
struct gostd_sealed_info {
    size_t size;
    uint32_t version;
    uint32_t has_end;
    uint64_t plaintext_size;
    uint64_t file_size;
    char fingerprints[2][GOSTD_FINGERPRINT_TEXT];
};
int gostd_inspect(const struct gostd_file *file, struct gostd_sealed_info *info);
int gostd_seal_stream_new(gostd *connection, const struct gostd_seal_options *options,
                          uint8_t header[GOSTD_SEALED_HEADER_SIZE], gostd_stream **ret);
size_t gostd_sealed_room(size_t in_size);
typedef struct gostd_records gostd_records;
int gostd_query(gostd *connection, const char *topic, const char *const *arguments, gostd_records **ret);
size_t gostd_records_count(const gostd_records *records);
const char *gostd_records_get(const gostd_records *records, size_t record, const char *name);
const char *gostd_records_field(const gostd_records *records, size_t record, size_t field);
void gostd_records_free(gostd_records *records);
