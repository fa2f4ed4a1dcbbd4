#include "daemon/gost/crypt.h"

#include <string.h>

ssize_t gost_crypt(struct gost_stream *stream, enum gost_part part, uint8_t *out, const uint8_t *in, size_t size,
                   struct error *error)
{
    struct gost_piece piece = { .part = part, .in = in, .out = out, .size = size };
    struct gost_sink at_once = { .run_bytes = 1024 * MIB, .budget = SIZE_MAX };
    size_t room;

    int r = gost_plan_check(stream, part, size, &room, error);
    if (r < 0)
        return r;
    gost_plan(stream, &piece, &at_once);
    r = gost_plan_finish(stream, &piece, error);
    if (r < 0 && room)
        explicit_bzero(out, room);
    return r < 0 ? r : (ssize_t)piece.out_size;
}
