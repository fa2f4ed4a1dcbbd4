/* Opens, copies and ends a client's streams. */
#include "daemon/server/connection.h"

#include "daemon/base/events.h"
#include "daemon/base/macros.h"
#include "daemon/base/secret.h"

#include <errno.h>
#include <string.h>

int session_find(struct connection *connection, uint32_t number, struct session **ret, struct error *error)
{
    if (number >= STREAMS_MAX || !connection->sessions[number].used)
        return fail(error, EINVAL, "stream %u is not open", number);
    *ret = &connection->sessions[number];
    return 0;
}

int session_find_unused(struct connection *connection, uint32_t number, struct session **ret, struct error *error)
{
    if (number >= STREAMS_MAX)
        return fail(error, EBUSY, "a connection has at most %d streams, numbered from 0", STREAMS_MAX);
    if (connection->sessions[number].used)
        return fail(error, EINVAL, "stream %u is already open", number);
    *ret = &connection->sessions[number];
    return 0;
}

void session_end(struct connection *connection, struct session *session)
{
    connection->session_count -= session->used;
    explicit_bzero(session, sizeof *session);
}

int key_refused(struct connection *connection, int result, const struct error *error)
{
    if (result == -EACCES || result == -ENOKEY)
        log_client(&connection->server->refusal_log, LOG_WARNING, EVENT_KEY_REFUSED, &connection->peer,
                   "Refused a client", error->text);
    return result;
}

static bool is_terminated(const char name[NAME_BYTES_MAX])
{
    return memchr(name, '\0', NAME_BYTES_MAX);
}

static int read_options(const struct wire_open *open, struct gost_options *ret, struct error *error)
{
    if (!is_terminated(open->algorithm) || !is_terminated(open->sbox) || !is_terminated(open->key_name))
        return fail(error, EPROTO, "malformed message: a name does not end");
    if (open->flags & ~(WIRE_DECRYPT | WIRE_NO_PAD | WIRE_NO_REKEY | WIRE_IV_LATER) || open->reserved ||
        open->engine > ENGINE_GPU)
        return fail(error, ENOTSUP, "the stream has a flag or an engine that gostd " GOSTD_VERSION " does not know");
    if (open->flags & WIRE_NO_REKEY && open->section)
        return fail(error, EINVAL, "a stream that never changes its key takes no section size");
    if (open->flags & WIRE_IV_LATER && (open->iv_size || open->offset))
        return fail(error, EINVAL, "a stream whose IV comes later takes no IV or offset now");

    *ret = (struct gost_options){
        .algorithm = gost_algorithm_find(open->algorithm),
        .sbox = open->sbox,
        .decrypt = open->flags & WIRE_DECRYPT,
        .no_pad = open->flags & WIRE_NO_PAD,
        .has_section = open->section || open->flags & WIRE_NO_REKEY,
        .section = open->section,
        .tag_size = open->tag_size,
    };
    return ret->algorithm ? 0 : gost_algorithm_unknown(open->algorithm, error);
}

static int set_key(struct connection *connection, struct session *session, const struct wire_open *open,
                   const struct gost_options *options, struct error *error)
{
    const struct services *services = connection->server->services;
    const struct gost_impl *impl = engine_cpu(services->engine);
    struct named_key *key;

    if (!*open->key_name)
        return gost_stream_init(&session->planned.stream, impl, options, open->key, error);

    int r = keyring_find(services->keyring, open->key_name, &connection->peer, KEY_RIGHT_RAW, &key, error);
    if (r == 0)
        r = key_init_stream(key, &session->planned.stream, impl, options, error);
    if (r < 0)
        return key_refused(connection, r, error);
    session->key_id = key->id;
    session->right = KEY_RIGHT_RAW;
    return 0;
}

static int set_up(struct connection *connection, struct session *session, const struct wire_open *open,
                  struct error *error)
{
    struct gost_stream *stream = &session->planned.stream;
    struct gost_options options;

    int r = read_options(open, &options, error);
    if (r == 0)
        r = set_key(connection, session, open, &options, error);
    if (r == 0 && !(open->flags & WIRE_IV_LATER))
        r = gost_stream_check_iv(stream, open->iv, open->iv_size, error);
    if (r == 0)
        r = gost_stream_check_offset(stream, open->offset, error);
    if (r == 0)
        r = task_check_engine(connection->server->services->engine, stream, open->engine, error);
    if (r < 0)
        return r;

    if (!(open->flags & WIRE_IV_LATER))
        gost_stream_start(stream, open->iv);
    session->engine = open->engine;
    return 0;
}

void session_begin(struct request *request, struct session *session)
{
    const struct gost_stream *stream = &session->planned.stream;

    session->settled = session->planned;
    session->used = true;
    request->connection->session_count++;
    request->fields.opened = (struct wire_opened){
        .block_size = gost_needs_whole_blocks(stream->algorithm) ? stream->block_size : 1,
        .iv_size = (uint32_t)gost_iv_size(stream->algorithm),
        .tag_size = stream->tag_size,
        .trailer_size = (uint32_t)gost_trailer_size(stream),
        .is_mac = gost_is_mac(stream->algorithm),
        .pads = stream->pad,
    };
}

static void settle_skip(struct request *request)
{
    request->session->settled = request->session->planned;
}

int handle_open(struct request *request, const struct incoming *incoming, struct error *error)
{
    const struct wire_open *open = &incoming->fields.open;
    struct session *session;

    int r = session_find_unused(request->connection, open->stream, &session, error);
    if (r < 0)
        return r;
    r = set_up(request->connection, session, open, error);
    if (r < 0) {
        session_end(request->connection, session);
        return r;
    }
    session_begin(request, session);
    if (open->offset == 0)
        return 0;

    request->session = session;
    request->settle = settle_skip;
    request->task = (struct task){ .kind = TASK_SKIP, .stream = session->planned.stream, .offset = open->offset };
    return request_start_task(request);
}

int handle_clone(struct request *request, const struct incoming *incoming, struct error *error)
{
    struct session *original, *copy;

    int r = session_find(request->connection, incoming->fields.stream.stream, &original, error);
    if (r == 0)
        r = session_find_unused(request->connection, incoming->fields.stream.copy, &copy, error);
    if (r < 0)
        return r;
    if (original->kind == SESSION_SEALING)
        return fail(error, EINVAL, "a sealing stream cannot be cloned: the two would repeat each other's nonces");
    *copy = *original;
    session_resume(copy);
    request->connection->session_count++;
    return 0;
}

int handle_close(struct request *request, const struct incoming *incoming, struct error *error)
{
    struct session *session;

    int r = session_find(request->connection, incoming->fields.stream.stream, &session, error);
    if (r == 0)
        session_end(request->connection, session);
    return r;
}

void session_resume(struct session *session)
{
    /* The chunks that are sealed again must not get the nonces of those that failed. */
    session->settled.cursor.attempt = MIN(session->planned.cursor.attempt + 1, SEALED_ATTEMPTS_MAX);
    session->planned = session->settled;
    session->halted = session->broken = false;
}

void server_revoke_streams(struct server *server)
{
    for (struct connection *c = NULL; (c = server_next_connection(server, c));)
        for (size_t i = 0, seen = 0; seen < c->session_count; seen += c->sessions[i++].used) {
            struct session *session = &c->sessions[i];
            const struct named_key *key = keyring_find_id(server->services->keyring, session->key_id);
            /* A recording goes on: it holds only its own file's key, and to stop it would lose data. */
            if (!session->key_id || session->kind == SESSION_SEALING ||
                (key && key_allows(key, &c->peer, session->right)))
                continue;
            session->revoked = true;
            explicit_bzero(&session->planned, sizeof session->planned);
            explicit_bzero(&session->settled, sizeof session->settled);
        }
    secret_scrub_thread();
}
