/* Let another rank read this one's memory, which saves the copy through a shared slot.
 *
 * That pays only while the data fits in a core's cache. The kernel may refuse it, as under Yama,
 * so whoever borrows must be able to do without. */
#ifndef REFDIST_LOAN_H
#define REFDIST_LOAN_H

#include "beacon.h"

#define RD_SHORTEST_LOAN (32 * 1024 + 1)
#define RD_LONGEST_LOAN (1024 * 1024)

typedef struct {
    uint64_t pid;
    _Atomic uint64_t token; /* A loan holds for as long as this is unchanged. */
} rd_lender;

typedef struct {
    uint64_t pid, token;
    const char *data;
    const void *token_address;
} rd_loan;

static inline bool rd_is_worth_lending(size_t bytes) {
    return bytes >= RD_SHORTEST_LOAN && bytes <= RD_LONGEST_LOAN;
}

void rd_set_up_lender(rd_lender *lender);
void rd_lend(const rd_lender *lender, const char *data, char *place);

/* Before a call that has been given up returns its memory to the program. */
void rd_withdraw(rd_lender *lender);

/* From the place that `rd_lend` has filled. If false, `to` may hold anything. */
bool rd_borrow(const char *place, rd_span to);

#endif
