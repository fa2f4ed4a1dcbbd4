/* execute.h - the primitives of cuda/job.h on the CPU. */
#pragma once

#include "daemon/gost/cipher.h"

/* Executes one run, whose offsets count from `in` and `out`. MGM reads each input byte once and never reads the
 * output, because a client may be changing both. */
void gost_execute_run(const struct gost_impl *impl, const struct gost_key *key, enum job_op op, struct job_run *run,
                      uint8_t *out, const uint8_t *in);

void gost_execute_job(const struct gost_impl *impl, struct job *job, uint8_t *out, const uint8_t *in);
