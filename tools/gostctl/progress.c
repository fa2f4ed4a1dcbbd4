#include "tools/gostctl/progress.h"

#include "daemon/base/clock.h"
#include "daemon/base/units.h"

#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define REDRAW_NS (250 * MILLISECOND)

struct progress progress_start(uint64_t total, int output_fd)
{
    uint64_t now = now_ns();
    bool wanted = isatty(STDERR_FILENO) && !isatty(output_fd);
    return (struct progress){ .total = total, .start_ns = now, .next_draw_ns = wanted ? now + REDRAW_NS : NEVER };
}

void progress_add(struct progress *progress, uint64_t bytes)
{
    uint64_t now = now_ns();

    progress->done += bytes;
    if (now < progress->next_draw_ns || progress->done == 0)
        return;
    double per_ns = (double)progress->done / (double)(now - progress->start_ns);
    struct quantity done = format_size(progress->done), rate = format_rate(per_ns * SECOND);
    if (progress->done < progress->total)
        fprintf(stderr, ERASE_LINE "%s of %s, %s, %s left", done.text, format_size(progress->total).text, rate.text,
                format_duration((double)(progress->total - progress->done) / per_ns).text);
    else
        fprintf(stderr, ERASE_LINE "%s, %s", done.text, rate.text);
    progress->next_draw_ns = now + REDRAW_NS;
    progress->drawn = true;
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
