#include "daemon/base/peer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

int peer_identify(struct peer *peer, int socket_fd)
{
    struct ucred credentials;
    socklen_t credentials_size = sizeof credentials, groups_size = sizeof peer->groups;

    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &credentials, &credentials_size) < 0)
        return -errno;
    peer->pid = credentials.pid;
    peer->uid = credentials.uid;
    peer->gid = credentials.gid;
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &groups_size) < 0)
        return -errno;
    peer->group_count = groups_size / sizeof(gid_t);
    return 0;
}

bool peer_in_group(const struct peer *peer, gid_t group)
{
    for (size_t i = 0; i < peer->group_count; i++)
        if (peer->groups[i] == group)
            return true;
    return peer->gid == group;
}

bool peer_same_rights(const struct peer *a, const struct peer *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0;
}
