#include "daemon/base/give_way.h"

#include "daemon/base/clock.h"

#include <sched.h>

enum { BRIEF_ABSENCE_NS = 1000000, STAND_FIRM_NS = 50000000 };

/* They are brief. A neighbour that is not would take the core every time, so it ends this for a while. */
void give_way(pthread_mutex_t *held)
{
    static _Thread_local uint64_t firm_until_ns;
    uint64_t start = now_ns();

    if (start < firm_until_ns)
        return;
    pthread_mutex_unlock(held);
    sched_yield();
    if (now_ns() - start > BRIEF_ABSENCE_NS)
        firm_until_ns = start + STAND_FIRM_NS;
    pthread_mutex_lock(held);
}
