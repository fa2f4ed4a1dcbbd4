/* absorb.h - input that is only authenticated: a MAC's message, and what MGM sums outside its jobs. */
#pragma once

#include "daemon/gost/stream.h"

/* Keeps the last block, whole or not, in stream->partial. */
void gost_absorb(struct gost_stream *stream, const uint8_t *data, size_t size);

/* MGM: absorbs what was kept, filled up with zeros. */
void gost_absorb_flush(struct gost_stream *stream);

/* Ends a MAC's message, and writes its tag. */
void gost_absorb_finish(struct gost_stream *stream, uint8_t *tag);
