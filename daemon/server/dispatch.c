/* The table of requests: what each must look like, and who handles it. */
#include "daemon/server/connection.h"

#include "daemon/base/macros.h"
#include "daemon/base/secret.h"

#include <errno.h>
#include <string.h>

static int handle_hello(struct request *request, const struct incoming *incoming, struct error *error)
{
    const struct wire_hello *hello = &incoming->fields.hello;

    if (memcmp(hello->magic, WIRE_MAGIC, sizeof hello->magic) != 0 || hello->version == 0)
        return fail(error, EPROTO, "malformed message: HELLO lacks its magic or a version");
    request->connection->greeted = true;
    request->fields.hello = (struct wire_hello){ .magic = WIRE_MAGIC, .version = MIN(hello->version, WIRE_VERSION) };
    return 0;
}

static const struct request_type {
    handler *handle;
    uint16_t fields_size, reply_fields_size;
    bool takes_data;
} types[] = {
    [WIRE_HELLO] = { handle_hello, sizeof(struct wire_hello), sizeof(struct wire_hello), false },
    [WIRE_OPEN] = { handle_open, sizeof(struct wire_open), sizeof(struct wire_opened), false },
    [WIRE_CLONE] = { handle_clone, sizeof(struct wire_stream), 0, false },
    [WIRE_CLOSE] = { handle_close, sizeof(struct wire_stream), 0, false },
    [WIRE_CRYPT] = { handle_crypt, sizeof(struct wire_crypt), sizeof(struct wire_crypted), true },
    [WIRE_LEASE] = { handle_lease, 0, sizeof(struct wire_slot), false },
    [WIRE_RELEASE] = { handle_release, sizeof(struct wire_slot), 0, false },
    [WIRE_QUERY] = { handle_query, 0, 0, true },
    [WIRE_SEAL] = { handle_seal, sizeof(struct wire_sealing), sizeof(struct wire_opened), false },
    [WIRE_UNSEAL] = { handle_unseal, sizeof(struct wire_sealing), sizeof(struct wire_opened), true },
    [WIRE_REWRAP] = { handle_rewrap, sizeof(struct wire_sealing), 0, true },
};

bool frame_needs_quiet(const struct wire_frame *frame)
{
    struct wire_crypt crypt;

    if (frame->header.type != WIRE_CRYPT)
        return true;
    wire_read_fields(frame, &crypt, sizeof crypt);
    return crypt.in.slot == 0 || (crypt.out.slot == 0 && crypt.out.size > 0) || crypt.flags & WIRE_RESUME;
}

static int run_handler(struct request *request, const struct wire_frame *frame, struct incoming *incoming)
{
    unsigned number = frame->header.type;
    const struct request_type *type = number < COUNT_OF(types) ? &types[number] : NULL;
    struct error *error = &request->small.error;

    if (!type || !type->handle)
        return fail(error, ENOTSUP, "unknown request type %u; is this client newer than gostd " GOSTD_VERSION "?",
                    number);
    /* A newer client's HELLO must get an answer that tells it our version. */
    if (!wire_read_fields(frame, &incoming->fields, type->fields_size) && number != WIRE_HELLO)
        return fail(error, ENOTSUP, "request type %u sets fields that gostd " GOSTD_VERSION " does not know", number);
    if (incoming->data_size > 0 && !type->takes_data)
        return fail(error, EPROTO, "malformed message: request type %u takes no data", number);
    request->header.fields_size = type->reply_fields_size;
    return type->handle(request, incoming, error);
}

void frame_handle(struct connection *connection, const struct wire_frame *frame)
{
    struct request *request = request_begin(connection, frame->header.type);
    struct incoming incoming = { .data = frame->data, .data_size = frame->header.data_size };

    int r = run_handler(request, frame, &incoming);
    if (r < 0 && frame->header.type == WIRE_CRYPT)
        crypt_refused(connection, &incoming.fields.crypt);
    explicit_bzero(&incoming, sizeof incoming);
    if (r < 0)
        request_refuse(request, r);
    if (r == HANDLER_LATER)
        connection->blocker = request;
    else
        request->finished = true;
    if (frame->header.type != WIRE_CRYPT) /* The others may have had a key in hand, and are not in a hurry. */
        secret_scrub_thread();
}
