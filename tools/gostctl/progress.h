/* progress.h - one line on standard error, drawn only on a terminal and only for work that takes a while. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    uint64_t total, done, start_ns, next_draw_ns;
    bool drawn;
};

/* CLEANUP(progress_end) struct progress progress = progress_start(input.size, output.fd);
 * A `total` of 0 is unknown. Nothing is drawn if the output is itself a terminal. */
struct progress progress_start(uint64_t total, int output_fd);
void progress_add(struct progress *progress, uint64_t bytes);

/* Erases the line. */
void progress_end(struct progress *progress);
