#define _GNU_SOURCE
#include "beacon.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPINS 128
#define YIELD_NANOSECONDS 500000

int64_t rd_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Both sides write and then read with sequential consistency, so no wake-up is lost. */
void rd_raise(rd_beacon *beacon) {
    atomic_fetch_add(&beacon->count, 1);
    if (atomic_load(&beacon->sleepers))
        syscall(SYS_futex, &beacon->count, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void rd_nudge(rd_beacon *beacon) {
    if (atomic_load(&beacon->sleepers)) rd_raise(beacon);
}

static bool sleep_on(rd_beacon *beacon, rd_condition condition, const void *subject) {
    struct timespec limit = {0, RD_LOOK_NANOSECONDS};
    atomic_fetch_add(&beacon->sleepers, 1);
    uint32_t old = atomic_load(&beacon->count);
    if (!condition(subject)) syscall(SYS_futex, &beacon->count, FUTEX_WAIT, old, &limit, NULL, 0);
    atomic_fetch_sub(&beacon->sleepers, 1);
    return atomic_load(&beacon->count) != old || condition(subject);
}

bool rd_wait(rd_beacon *beacon, rd_condition condition, const void *subject, rd_watch *watch) {
    /* Where ranks share a core, spinning only keeps the awaited one from running. */
    for (int spin = watch->may_spin ? 0 : SPINS - 1; spin < SPINS; spin++) {
        if (condition(subject)) return true;
        relax();
    }
    watch->settle(watch);
    int64_t deadline = rd_nanoseconds() + YIELD_NANOSECONDS;
    do {
        sched_yield();
        if (condition(subject)) return true;
    } while (rd_nanoseconds() < deadline);
    if (sleep_on(beacon, condition, subject)) return true;
    do {
        if (!watch->notify(watch, true)) return false;
    } while (!sleep_on(beacon, condition, subject));
    return watch->notify(watch, false);
}
