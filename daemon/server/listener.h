/* listener.h - the listening socket: systemd's, or else our own. */
#pragma once

#include "daemon/base/error.h"

struct listener {
    int fd;
    char own_path[108]; /* Empty for systemd's. */
};

/* Takes the place of a dead daemon's socket, but never of a live one or of another kind of file. */
int listener_open(struct listener *ret, const char *path, struct error *error);

/* Removes our own socket from the file system. Harmless twice. */
void listener_close(struct listener *listener);
