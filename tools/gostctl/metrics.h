/* metrics.h - the status in Prometheus's text format. */
#pragma once

#include "tools/libgostd/gostd.h"

void print_metrics(const gostd_records *status);
