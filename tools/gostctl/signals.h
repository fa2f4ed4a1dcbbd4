/* signals.h - SIGTERM, SIGINT and SIGHUP as a request to stop reading. One that comes a second or more
 * after the first ends the process at once. */
#pragma once

#include "daemon/base/error.h"

/* input_open() calls this. Signals that the parent ignores, as under nohup, stay ignored. */
int signals_catch(struct error *error);

/* Returns 0, or -EINTR once a signal has come. */
int signals_check(struct error *error);

/* Readable for ever after a signal. */
int signals_fd(void);
