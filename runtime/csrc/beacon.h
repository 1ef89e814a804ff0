/* A counter in shared memory, on which a process can sleep until another has news for it. */
#ifndef REFDIST_BEACON_H
#define REFDIST_BEACON_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RD_CACHE_LINE 64

typedef struct {
    char *data;
    size_t bytes;
} rd_span;

typedef struct {
    _Atomic uint32_t count;
    _Atomic uint32_t sleepers;
} rd_beacon;

typedef struct rd_watch rd_watch;
struct rd_watch {
    /* Told, perhaps more than once, that the call will take longer than a few microseconds. */
    void (*settle)(rd_watch *watch);
    /* Told about every 50 ms that a wait goes on, and when one that had stalled no longer does.
     * It returns false to give up. */
    bool (*notify)(rd_watch *watch, bool is_stalled);
    bool may_spin; /* Every rank has a core of its own. */
};

#define RD_LOOK_NANOSECONDS 50000000
int64_t rd_nanoseconds(void);

typedef bool (*rd_condition)(const void *subject);

/* Publishes all earlier writes. */
void rd_raise(rd_beacon *beacon);

/* After a sequentially consistent write that may have made a sleeper's condition true. */
void rd_nudge(rd_beacon *beacon);

/* Until the condition holds, or the beacon is raised during a sleep. False if the watch gave up. */
bool rd_wait(rd_beacon *beacon, rd_condition condition, const void *subject, rd_watch *watch);

#endif
