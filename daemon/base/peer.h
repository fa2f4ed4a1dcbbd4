/* peer.h - who is at the other end of a Unix socket, as the kernel vouches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { PEER_GROUPS_MAX = 256 };

struct peer {
    pid_t pid;
    uid_t uid;
    gid_t gid;
    size_t group_count;
    gid_t groups[PEER_GROUPS_MAX]; /* Supplementary, in the kernel's sorted order. */
};

/* Returns 0, or a negative errno: -ERANGE for a peer in too many groups, whose ids are set all the same. */
int peer_identify(struct peer *peer, int socket_fd);

bool peer_in_group(const struct peer *peer, gid_t group);

/* The same user and groups, so the same rights, whatever the process. */
bool peer_same_rights(const struct peer *a, const struct peer *b);
