/* The queue of a connection's requests, and the sending of their replies. */
#include "daemon/server/connection.h"

#include "daemon/base/iovec.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { PARTS_PER_REPLY = 4 };

struct request *request_begin(struct connection *connection, uint16_t type)
{
    struct request *request = request_at(connection, connection->request_count++);

    request->connection = connection;
    request->header.type = type;
    request->fd = -1;
    return request;
}

void request_refuse(struct request *request, int result)
{
    request->header.error = (uint32_t)-result;
    request->header.fields_size = 0;
    request->small_size = strlen(request->small.error.text);
    request->outbox_size = 0;
    request->fd = -1;
    request->connection->server->refused_requests++;
}

static size_t reply_size(const struct request *request)
{
    return sizeof request->header + request->header.fields_size + request->header.data_size;
}

static void retire_first(struct connection *connection)
{
    struct request *request = request_at(connection, 0);

    /* Only a request that found the connection quiet uses the outbox, so it is the first. */
    explicit_bzero(connection->outbox, connection->outbox_used);
    connection->outbox_used = 0;
    explicit_bzero(request, offsetof(struct request, small));
    connection->stalled_since_ns = 0;
    connection->request_count--;
    /* Back to the start when possible, so that a simple client touches little memory. */
    connection->first_request =
        connection->request_count ? (connection->first_request + 1) % REQUESTS_IN_FLIGHT_MAX : 0;
}

/* Lists the replies that are due. Returns the number of parts. */
static size_t gather(struct connection *connection, struct iovec *parts)
{
    size_t count = 0;

    for (size_t i = 0; i < connection->request_count && request_at(connection, i)->finished; i++) {
        struct request *request = request_at(connection, i);
        if (!request->answered && request->settle)
            request->settle(request);
        request->answered = true;
        request->header.data_size = (uint32_t)(request->small_size + request->outbox_size);
        parts[count++] = (struct iovec){ &request->header, sizeof request->header };
        parts[count++] = (struct iovec){ &request->fields, request->header.fields_size };
        parts[count++] = (struct iovec){ &request->small, request->small_size };
        parts[count++] = (struct iovec){ connection->outbox, request->outbox_size };
    }
    return count;
}

static ssize_t send_parts(int socket_fd, struct iovec *parts, size_t count, size_t skip, int passed_fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof passed_fd)] = { 0 };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };

    if (passed_fd >= 0 && skip == 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(sizeof passed_fd);
        memcpy(CMSG_DATA(rights), &passed_fd, sizeof passed_fd);
    }
    iovec_skip(parts, count, skip);
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

int replies_send(struct connection *connection)
{
    struct iovec parts[REQUESTS_IN_FLIGHT_MAX * PARTS_PER_REPLY];

    for (size_t count; (count = gather(connection, parts)) > 0;) {
        ssize_t sent = send_parts(connection->fd, parts, count, connection->sent, request_at(connection, 0)->fd);
        if (sent < 0 && errno == ETOOMANYREFS) {
            lease_undo(request_at(connection, 0));
            continue;
        }
        if (sent < 0)
            return -errno;
        connection->sent += (size_t)sent;
        while (connection->sent > 0 && connection->sent >= reply_size(request_at(connection, 0))) {
            connection->sent -= reply_size(request_at(connection, 0));
            retire_first(connection);
        }
    }
    return 0;
}

void reply_turn_away(int fd, int result, const struct error *error)
{
    struct wire_header header = { .type = WIRE_HELLO, .data_size = strlen(error->text), .error = (uint32_t)-result };
    struct iovec parts[] = { { &header, sizeof header }, { (void *)error->text, header.data_size } };

    send_parts(fd, parts, COUNT_OF(parts), 0, -1);
}
