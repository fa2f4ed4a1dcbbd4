/* sealed_backend.h - who does a sealer's or an opener's cryptography: the daemon, or gostctl itself. Not exported.
 *
 * The backend owns the two buffers, since it knows which memory is fast. They start small, so that a slow stream
 * holds no slot, and grow once. */
#pragma once

#include "daemon/protocol/sealed.h"
#include "tools/libgostd/gostd.h"

enum {
    BACKEND_SMALL_BYTES = 2 * SEALED_CELL_BYTES,
    BACKEND_BULK_BYTES = 33 * SEALED_CELL_BYTES, /* A sealer fills all cells but one. */
    BACKEND_BULK_AFTER_BYTES = MIB,
    BACKEND_LANES = 4, /* Pieces being sealed at once. */
};

struct backend;

/* A part of both buffers, and the piece of plaintext that is in it. */
struct lane {
    unsigned index;
    size_t in, out; /* Offsets in the buffers. */
    size_t size, out_size;
    bool last;
};

struct backend_ops {
    /* Makes a file key, and wraps it. */
    int (*start_sealing)(struct backend *backend, uint8_t header[SEALED_HEADER_BYTES], struct error *error);

    /* Optional: sets to work on a lane of leased memory, and does not wait. */
    void (*submit)(struct backend *backend, const struct lane *lane);

    /* Sees the oldest lane sealed, whether or not it was submitted, and sets its out_size. May move `out`. */
    int (*seal)(struct backend *backend, struct lane *lane, struct error *error);

    /* Unwraps the file key. After a failure it may be given another record. */
    int (*start_opening)(struct backend *backend, const struct sealed_record *record, struct error *error);

    /* Sets each message's result; a forged one is no failure of the call. May move `out`, and the messages' with it. */
    int (*open)(struct backend *backend, struct gostd_message *messages, size_t count, struct error *error);

    /* Optional, where only shared memory makes large buffers worthwhile: some for both, until close(); or NULL. */
    uint8_t *(*lease)(struct backend *backend, size_t *ret_size);

    /* Frees the structure too. */
    void (*close)(struct backend *backend);
};

struct backend {
    const struct backend_ops *ops;
    uint8_t *in, *out;
    size_t size;  /* Of each, in whole cells. */
    uint8_t *own; /* What of them is not leased. */
    size_t own_size;
    unsigned wishes; /* Calls to backend_grow() while small. */
};

/* Allocates the buffers of a backend that has only `ops` set. */
int backend_init(struct backend *backend, struct error *error);

/* Moves to larger buffers if it can, keeping the start of `in`. Cheap enough to call for every chunk. */
void backend_grow(struct backend *backend, size_t keep);

/* Moves `out` to our own memory, where a failed GPU cannot write. */
int backend_move_output(struct backend *backend, struct error *error);

void backend_free(struct backend *backend);

/* The public constructors, for any backend. They take it over even if they fail. */
int sealer_new(struct backend *backend, const struct gostd_file *file, gostd_sealer **ret);
int opener_new(struct backend *backend, const struct gostd_file *file, bool salvage, gostd_opener **ret);
