#define _GNU_SOURCE
#include "loan.h"

#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The time tells this process from a later one with the same id. */
void rd_set_up_lender(rd_lender *lender) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    lender->pid = (uint64_t)getpid();
    lender->token = (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec;
}

void rd_lend(const rd_lender *lender, const char *data, char *place) {
    rd_loan loan = {lender->pid, lender->token, data, (const void *)&lender->token};
    memcpy(place, &loan, sizeof(loan));
}

void rd_withdraw(rd_lender *lender) { lender->token++; }

/* The token is read last, so it vouches for the data. */
bool rd_borrow(const char *place, rd_span to) {
    rd_loan loan;
    uint64_t token;
    memcpy(&loan, place, sizeof(loan));
    struct iovec own[] = {{to.data, to.bytes}, {&token, sizeof(token)}};
    struct iovec theirs[] = {{(void *)loan.data, to.bytes},
                             {(void *)loan.token_address, sizeof(token)}};
    ssize_t count = process_vm_readv((pid_t)loan.pid, own, 2, theirs, 2, 0);
    return count == (ssize_t)(to.bytes + sizeof(token)) && token == loan.token;
}
