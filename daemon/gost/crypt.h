/* crypt.h - the modes on the calling thread, for callers that have no engine. */
#pragma once

#include "daemon/gost/plan.h"

#include <sys/types.h>

/* Feeds one piece of a started message; see struct gost_piece. Returns the size of the output, or a negative errno:
 * -EBADMSG for a wrong tag, and the output is then wiped. */
ssize_t gost_crypt(struct gost_stream *stream, enum gost_part part, uint8_t *out, const uint8_t *in, size_t size,
                   struct error *error);
