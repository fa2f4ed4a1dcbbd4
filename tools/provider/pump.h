/* pump.h - a long counter-mode keystream, made ahead in a slot while the program reads, writes and XORs.
 *
 * It only saves time. Whatever goes wrong, the session goes on without it, and meets any lasting fault by itself. */
#pragma once

#include "daemon/base/limits.h"
#include "tools/libgostd/gostd.h"

#include <stdbool.h>

enum { PUMP_PIECE = 256 * KIB };

struct pump;

/* NULL if there is no slot to be had. */
struct pump *pump_start(const char *socket, const struct gostd_options *options);

/* Copies out the next piece. After false, the pump is only to be stopped. */
bool pump_take(struct pump *pump, uint8_t out[PUMP_PIECE]);

/* Sets *pump to NULL, which it may be already. */
void pump_stop(struct pump **pump);
