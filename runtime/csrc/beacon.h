/* A counter in shared memory, on whose change another process can wait. */
#ifndef REFDIST_BEACON_H
#define REFDIST_BEACON_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define RD_CACHE_LINE 64

typedef struct {
    _Atomic uint32_t count;
    _Atomic uint32_t sleepers;
} rd_beacon;

/* Told about every 50 ms that a wait goes on, and once that such a wait has ended.
 * It returns false to give up. */
typedef struct {
    bool (*notify)(void *context, bool is_stalled);
    void *context;
    bool may_spin; /* Every rank has a core of its own. */
} rd_watch;

/* Publishes all earlier writes. */
void rd_raise(rd_beacon *beacon);

/* Until the count differs from `old`. False if the watch gave up. */
bool rd_wait(rd_beacon *beacon, uint32_t old, const rd_watch *watch);

#endif
