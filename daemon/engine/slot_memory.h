/* slot_memory.h - the memfd behind a slot. */
#pragma once

#include "daemon/engine/pool.h"

/* Sealed against resizing and further seals, mapped, and with every page present. Not yet pinned. */
int slot_memory_create(struct slot *ret, size_t size);

/* Empties the memfd, which a client may still hold, and unmaps it. The addresses of a slot that is still pinned are
 * never used again. Does nothing to an unset slot. */
void slot_memory_destroy(struct slot *slot);
