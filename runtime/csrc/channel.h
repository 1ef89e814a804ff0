/* The collectives of one group, over a shared segment whose size does not depend on the data.
 *
 * Each rank owns two slots and uses them in turn. In one step, every rank fills its slot, waits
 * for all the others to have filled theirs, and reads. A slot is reused two steps later, by when
 * everyone has finished reading it. The first step of a call also carries what the ranks must
 * agree on, so that they all see a mismatch before any of them writes a result. */
#ifndef REFDIST_CHANNEL_H
#define REFDIST_CHANNEL_H

#include "loan.h"
#include "reduce.h"

#define RD_MAX_RANKS 256

typedef struct {
    char *memory;
    size_t slot_bytes;
    int rank, size;
    uint64_t step;
    rd_lender lender;
    bool may_lend; /* Until a loan fails. All ranks learn of that in the same step. */
} rd_channel;

typedef struct {
    uint64_t signature; /* Must be equal on all ranks. */
    uint64_t balance;   /* Must sum to zero over them. */
} rd_claim;

typedef enum { RD_DONE, RD_MISMATCH, RD_GAVE_UP, RD_NO_MEMORY } rd_status;

size_t rd_channel_bytes(int size, size_t slot_bytes);

/* Whether a rank has reached the step that this one waits in. */
bool rd_has_arrived(const rd_channel *channel, int rank);

rd_status rd_all_reduce(rd_channel *channel, uint64_t signature, rd_span values,
                        const rd_reduction *how, rd_watch *watch);

/* Send `sends[j]` to each rank j, and receive from each rank i into `receives[i]`.
 * `is_shared` says that every send that is not empty is the same span.
 * With `how`, all that arrives is reduced into this rank's own entry of `receives`.
 * What is sent may overlap what is received. */
rd_status rd_exchange(rd_channel *channel, rd_claim claim, bool is_shared, const rd_span *sends,
                      const rd_span *receives, const rd_reduction *how, rd_watch *watch);

#endif
