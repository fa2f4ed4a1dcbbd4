/* seal.c - gostctl seal. */
#include "daemon/base/cleanup.h"
#include "tools/gostctl/command.h"
#include "tools/gostctl/progress.h"
#include "tools/gostctl/sealing.h"
#include "tools/gostctl/signals.h"

static const struct flag flag_live = { "live", 0, NULL, "for streams: write directly, and end properly on a signal" };
static const struct flag flag_flush_after = { "flush-after", 0, "TIME",
                                              "with --live, the longest that data waits to be synced (1s)" };

/* The header is the first thing written, and comes only once the key has been accepted. */
static int64_t write_output(void *user, const void *data, size_t size)
{
    struct sealing *sealing = user;
    int r = sealing->output.fd < 0 ? sealing_open_output(sealing, &sealing->io_error) : 0;

    if (r >= 0 && sealing->output.size == 0 && isatty(sealing->output.fd))
        r = fail(&sealing->io_error, EINVAL, "a sealed file is not for a terminal; give -o FILE, or redirect it");
    if (r >= 0)
        r = output_write(&sealing->output, data, size, &sealing->io_error);
    return r < 0 ? r : (int64_t)size;
}

/* Reads straight into the sealer. Returns the count, as input_read(). */
static ssize_t feed(struct sealing *sealing, uint64_t deadline_ns, struct error *error)
{
    void *buffer;
    size_t room;
    int r = sealing_check(sealing, gostd_sealer_reserve(sealing->sealer, &buffer, &room), error);
    ssize_t count = r < 0 ? r : input_read(&sealing->input, buffer, room, deadline_ns, error);

    if (count > 0)
        r = sealing_check(sealing, gostd_sealer_commit(sealing->sealer, (size_t)count), error);
    return r < 0 ? r : count;
}

static int seal_whole(struct sealing *sealing, struct error *error)
{
    CLEANUP(progress_end) struct progress progress = progress_start(sealing->input.size, sealing->output.fd);

    while (!sealing->input.ended) {
        ssize_t count = feed(sealing, NEVER, error);
        if (count < 0)
            return (int)count;
        progress_add(&progress, (uint64_t)count);
    }
    /* A signal to a whole pipeline also ends our input, and half a backup must not get an end mark. */
    return signals_check(error);
}

static int flush(struct sealing *sealing, struct error *error)
{
    int r = sealing_check(sealing, gostd_sealer_flush(sealing->sealer), error);
    return r < 0 ? r : output_sync(&sealing->output, error);
}

static int seal_live(struct sealing *sealing, uint64_t flush_after_ns, struct error *error)
{
    uint64_t deadline_ns = NEVER; /* Of the oldest byte that is not yet synced. */
    int r = flush(sealing, error);

    while (r >= 0 && !sealing->input.ended) {
        ssize_t count = feed(sealing, deadline_ns, error);
        uint64_t now = now_ns();

        if (count == -EINTR)
            return 0;
        if (count < 0) {
            flush(sealing, &(struct error){ "" }); /* Keep what was read, with no end mark. */
            return (int)count;
        }
        if (count > 0 && deadline_ns == NEVER)
            deadline_ns = flush_after_ns < NEVER - now ? now + flush_after_ns : NEVER;
        if (now >= deadline_ns) {
            r = flush(sealing, error);
            deadline_ns = NEVER;
        }
    }
    return r;
}

static int check_flags(const struct arguments *arguments, struct error *error)
{
    if (flag_given(arguments, &flag_key) == flag_given(arguments, &flag_key_file))
        return fail(error, EINVAL, "give one of --key NAME and --key-file FILE; `gostctl keygen -o FILE` makes a key");
    if (flag_given(arguments, &flag_flush_after) && !flag_given(arguments, &flag_live))
        return fail(error, EINVAL, "--flush-after needs --live");
    return 0;
}

static int run_seal(const struct arguments *arguments, struct error *error)
{
    CLEANUP(sealing_close) struct sealing sealing = SEALING_CLOSED;
    const struct gostd_file file = { .size = sizeof file, .user = &sealing, .write = write_output };
    bool live = flag_given(arguments, &flag_live);
    uint64_t flush_after_ns = SECOND;
    int r = check_flags(arguments, error);

    if (r >= 0)
        r = flag_duration(arguments, &flag_flush_after, &flush_after_ns, error);
    if (r >= 0)
        r = sealing_start(&sealing, arguments, error);
    if (r < 0)
        return r;
    sealing.output_flags = live ? OUTPUT_LIVE : 0;
    r = sealing.local ? sealer_new(sealing.local, &file, &sealing.sealer)
                      : gostd_sealer_new(sealing.connection, &sealing.options, &file, &sealing.sealer);
    if (r < 0)
        return sealing_check(&sealing, r, error);
    r = live ? seal_live(&sealing, flush_after_ns, error) : seal_whole(&sealing, error);
    if (r >= 0)
        r = sealing_check(&sealing, gostd_sealer_finish(sealing.sealer), error);
    return r < 0 ? r : output_commit(&sealing.output, error);
}

const struct command command_seal = {
    .name = "seal",
    .summary = "encrypt and authenticate a file or stream: the safe default",
    .synopsis = "(--key NAME | --key-file FILE) [--live [--flush-after TIME]] [-i IN] [-o OUT]",
    .notes = "With --key-file no daemon is needed. Without --live, a signal leaves no end mark and no output file.\n"
             "With --live, OUT must not exist yet.\n",
    .flags = FLAGS(&flag_key, &flag_key_file, &flag_live, &flag_flush_after, &flag_engine, &flag_input, &flag_output),
    .run = run_seal,
};
