/* link.h - the process's connections to the daemon. Contexts share them, since the daemon takes few clients and a
 * connection few streams. Safe across threads and fork(). */
#pragma once

#include "tools/libgostd/gostd.h"
#include "tools/provider/provider.h"

#include <stdbool.h>

/* A stream, and the connection that it lives on. All zeroes is none. */
struct linked_stream {
    gostd_stream *stream;
    struct link *link;
};

/* Connects if need be, and again if the daemon has restarted. */
int linked_stream_new(const struct provider *provider, const struct gostd_options *options, struct linked_stream *ret,
                      struct error *error);
int linked_stream_clone(const struct linked_stream *original, struct linked_stream *ret, struct error *error);
void linked_stream_free(struct linked_stream *linked);

/* Passes on the result of a libgostd call on the stream, with its sentence. Retires the connection if it is dead. */
int linked_stream_check(const struct linked_stream *linked, int result, struct error *error);

/* Whether a call failed for want of its connection, so that it could succeed on another. */
bool link_was_lost(int result);

void links_close(const struct provider *provider);
