/* algorithms.h - the algorithm that a command line names. */
#pragma once

#include "daemon/gost/algorithm.h"
#include "tools/gostctl/arguments.h"

/* Returns 0, or -EINVAL with the choices if -a is missing or unknown. */
int choose_algorithm(const struct arguments *arguments, const struct gost_algorithm **ret, struct error *error);
