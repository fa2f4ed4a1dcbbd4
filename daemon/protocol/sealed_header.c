#include "daemon/base/macros.h"
#include "daemon/protocol/keyfile.h"
#include "daemon/protocol/sealed.h"

#include <errno.h>
#include <string.h>

_Static_assert(sizeof(struct sealed_record) == 97, "the record is the file's bytes, with no padding");

#define MAGIC "gostd sealed\r\n"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    MARK = 'K',
    STRAY_BYTES_MAX = 4, /* A sector that a power cut has spoilt differs from a blank one in more bytes than this. */
};

struct fingerprint_text format_fingerprint(const uint8_t fingerprint[FINGERPRINT_BYTES])
{
    struct fingerprint_text hex;
    format_hex(hex.text, fingerprint, FINGERPRINT_BYTES);
    return hex;
}

void sealed_record_init(struct sealed_record *record)
{
    *record = (struct sealed_record){ .version = SEALED_VERSION, .opening_mark = MARK, .closing_mark = MARK };
    memcpy(record->magic, MAGIC, MAGIC_BYTES);
}

bool sealed_record_is_well_formed(const struct sealed_record *record)
{
    return memcmp(record->magic, MAGIC, MAGIC_BYTES) == 0 && record->version == SEALED_VERSION &&
           record->opening_mark == MARK && record->closing_mark == MARK;
}

void sealed_block_write(uint8_t block[SEALED_BLOCK_BYTES], const struct sealed_record *record)
{
    struct sealed_record blank;

    sealed_record_init(&blank);
    blank.opening_mark = blank.closing_mark = 0;
    memset(block, 0, SEALED_BLOCK_BYTES);
    memcpy(block, record ? record : &blank, sizeof blank);
}

void sealed_header_write(uint8_t header[SEALED_HEADER_BYTES], const struct sealed_record *record)
{
    sealed_block_write(header, record);
    sealed_block_write(header + SEALED_BLOCK_BYTES, NULL);
}

static struct sealed_record record_of(const uint8_t *header, size_t block)
{
    struct sealed_record record;
    memcpy(&record, header + block * SEALED_BLOCK_BYTES, sizeof record);
    return record;
}

/* Counts the bytes in which a block differs from one that holds just `record`, and finds the first. */
static size_t count_strays(const uint8_t *header, size_t block, const struct sealed_record *record, size_t *ret_first)
{
    uint8_t expected[SEALED_BLOCK_BYTES];
    size_t start = block * SEALED_BLOCK_BYTES, count = 0;

    sealed_block_write(expected, record);
    if (memcmp(header + start, expected, sizeof expected) == 0)
        return 0;
    for (size_t i = 0; i < sizeof expected; i++)
        if (header[start + i] != expected[i] && count++ == 0)
            *ret_first = start + i;
    return count;
}

/* A power cut in a rekey can leave anything in the block that is not in use: part of a record, which shows one of
 * its marks, or rubbish. It cannot leave a blank block with a flipped bit. */
static bool spare_is_damaged(const uint8_t *header, size_t block, size_t *ret_at)
{
    struct sealed_record remains = record_of(header, block);
    size_t strays = count_strays(header, block, NULL, ret_at);

    return strays > 0 && strays <= STRAY_BYTES_MAX && remains.opening_mark != MARK && remains.closing_mark != MARK;
}

static int explain_not_sealed(const uint8_t *bytes, size_t size, struct error *error)
{
    size_t name_size = strcspn(MAGIC, "\r");

    if (size > name_size && memcmp(bytes, MAGIC, name_size) == 0 &&
        (bytes[name_size] == '\r' || bytes[name_size] == '\n'))
        return fail(error, EBADMSG, "the line ending at offset %zu has changed: the file was copied as text",
                    name_size);
    return fail(error, EBADMSG, "not a sealed file");
}

static int explain_no_record(const uint8_t *header, struct error *error)
{
    bool sealed = false;
    size_t damage_at = 0;

    for (size_t block = 0; block < SEALED_BLOCKS; block++) {
        struct sealed_record found = record_of(header, block), mended;
        bool has_magic = memcmp(found.magic, MAGIC, MAGIC_BYTES) == 0;

        if (has_magic && found.version > SEALED_VERSION)
            return fail(error, ENOTSUP,
                        "the file has format version %u (offset %zu), and this gostd reads up to version %d: "
                        "it needs a newer gostd, or is damaged",
                        found.version, block * SEALED_BLOCK_BYTES + MAGIC_BYTES, SEALED_VERSION);
        sealed |= has_magic;
        if (found.opening_mark == MARK || found.closing_mark == MARK) {
            sealed_record_init(&mended);
            size_t start = offsetof(struct sealed_record, fingerprint);
            memcpy((uint8_t *)&mended + start, (uint8_t *)&found + start, sizeof found - start - 1);
            count_strays(header, block, &mended, &damage_at);
        }
    }
    return sealed ? fail(error, EBADMSG, "the header is damaged at offset %zu", damage_at)
                  : explain_not_sealed(header, SEALED_HEADER_BYTES, error);
}

static int explain_short_file(const uint8_t *bytes, size_t size, struct error *error)
{
    if (size == 0)
        return fail(error, EBADMSG, "not a sealed file: it is empty");
    if (memcmp(bytes, MAGIC, MIN(size, (size_t)MAGIC_BYTES)) != 0)
        return explain_not_sealed(bytes, size, error);
    return fail(error, EBADMSG, "the file is cut short at offset %zu, inside its header", size);
}

int sealed_header_parse(const uint8_t *bytes, size_t size, struct sealed_header *ret, struct error *error)
{
    struct sealed_header header = { 0 };

    if (size < SEALED_HEADER_BYTES)
        return explain_short_file(bytes, size, error);
    for (size_t block = 0; block < SEALED_BLOCKS; block++) {
        struct sealed_wrap wrap = { .record = record_of(bytes, block), .block = block };
        if (!sealed_record_is_well_formed(&wrap.record))
            continue;
        wrap.damaged = count_strays(bytes, block, &wrap.record, &wrap.damage_at) > 0 ||
                       spare_is_damaged(bytes, 1 - block, &wrap.damage_at);
        header.wraps[header.count++] = wrap;
        if (header.count == 2 && header.wraps[0].damaged) {
            header.wraps[1] = header.wraps[0];
            header.wraps[0] = wrap;
        }
    }
    if (header.count == 0)
        return explain_no_record(bytes, error);
    *ret = header;
    return 0;
}

/* Names the place wherever damage could be the cause, as it could of a fingerprint that nobody knows. */
static int explain_refusal(const struct sealed_wrap *wrap, int result, const struct error *reason, struct error *error)
{
    if (result != -EBADMSG && !strstr(reason->text, format_fingerprint(wrap->record.fingerprint).text))
        return fail(error, -result, "%s", reason->text);
    return fail(error, -result, "%s (wrap record at offset %zu)", reason->text, wrap->block * SEALED_BLOCK_BYTES);
}

int sealed_header_try(const struct sealed_header *header,
                      int (*use)(void *context, const struct sealed_wrap *wrap, struct error *error), void *context,
                      struct error *error)
{
    int result = 0;

    for (const struct sealed_wrap *wrap = header->wraps; wrap < header->wraps + header->count; wrap++) {
        struct error reason;
        int r = use(context, wrap, &reason);

        if (r >= 0)
            return r;
        if (r != -ENOKEY && r != -EACCES && r != -EBADMSG)
            return fail(error, -r, "%s", reason.text); /* No fault of this record, so the other would do no better. */
        if (result == 0 || (result == -ENOKEY && r != -ENOKEY))
            result = explain_refusal(wrap, r, &reason, error);
    }
    return result;
}
