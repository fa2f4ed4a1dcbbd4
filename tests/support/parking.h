/* parking.h - races submissions against the resident kernel's parking, on whatever GPU the suite is linked with. */
#pragma once

#include <stdint.h>

/* Asserts that every answer is right, and that a tenth of the submissions fell on each side of a park. */
void race_parking(unsigned submissions, uint64_t idle_park_ns);
