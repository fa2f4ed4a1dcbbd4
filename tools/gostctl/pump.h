/* pump.h - moves one message from an input, through the daemon, to a sink, in bounded memory.
 *
 * A few lanes, each an input buffer and an output buffer apart from it, go round: read, in flight, written. They lie in
 * our own memory until the source proves fast, and then in one leased slot, so a slow stream never holds a slot. */
#pragma once

#include "tools/gostctl/input.h"
#include "tools/gostctl/progress.h"
#include "tools/gostctl/writer.h"
#include "tools/libgostd/gostd.h"

/* The sink is called on another thread. After a signal, the output for all that was read still reaches it; the
 * message is not ended, and the result is -EINTR. */
int pump_message(gostd *connection, gostd_stream *stream, struct input *input, struct sink sink,
                 struct progress *progress, struct error *error);
