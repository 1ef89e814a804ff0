/* Cells between pairs of ranks: one ring for each sender and receiver. No call blocks.
 * A rank that sleeps on its bell is woken when it gets a cell, or room to send one. */
#ifndef REFDIST_MAILBOX_H
#define REFDIST_MAILBOX_H

#include "beacon.h"

typedef struct {
    char *memory;
    size_t capacity; /* The most data in one cell. */
    int rank, size;
} rd_mailbox;

typedef struct {
    uint64_t context, tag; /* By these a receive finds its message. */
    uint64_t claim;        /* Must then be equal at both ends. */
} rd_envelope;

/* One cache line. Data that does not fit in `tiny` follows it. */
typedef struct {
    _Atomic uint32_t serial;
    uint32_t kind, number, bytes;
    rd_envelope envelope;
    char tiny[24];
} rd_cell;

size_t rd_mailbox_bytes(int size, size_t capacity);
rd_beacon *rd_bell(const rd_mailbox *mailbox, int rank);

static inline char *rd_data_of(rd_cell *cell, size_t bytes) {
    return bytes <= sizeof(cell->tiny) ? cell->tiny : (char *)(cell + 1);
}

/* The cell to fill next for a receiver, or NULL while the ring is full. Then `rd_dispatch` it. */
rd_cell *rd_vacant(const rd_mailbox *mailbox, int receiver);
void rd_dispatch(const rd_mailbox *mailbox, int receiver);

/* The oldest cell from a sender, or NULL. `rd_release` frees it. */
rd_cell *rd_oldest(const rd_mailbox *mailbox, int sender);
void rd_release(const rd_mailbox *mailbox, int sender);

#endif
