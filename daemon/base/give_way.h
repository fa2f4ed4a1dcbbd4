/* give_way.h - for threads that fill every core with work that other threads bring them. */
#pragma once

#include <pthread.h>

/* Between two pieces of work, and letting go of the lock meanwhile. Otherwise those who bring the work would wait out a
 * whole time slice, while the queue ran dry. */
void give_way(pthread_mutex_t *held);
