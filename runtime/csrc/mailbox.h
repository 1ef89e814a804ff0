/* Messages between pairs of ranks: one ring of a few cells for each sender and receiver.
 * No call blocks. A rank's bell rings when it gets a message, or room to send one. */
#ifndef REFDIST_MAILBOX_H
#define REFDIST_MAILBOX_H

#include <stddef.h>

#include "beacon.h"

#define RD_MAX_LABEL 1016

typedef struct {
    char *memory;
    size_t capacity; /* The most data in one message. */
    int rank, size;
} rd_mailbox;

typedef struct {
    uint32_t label_bytes, data_bytes;
    char label[RD_MAX_LABEL];
    char data[];
} rd_cell;

size_t rd_mailbox_bytes(int size, size_t capacity);
rd_beacon *rd_bell(const rd_mailbox *mailbox, int rank);

/* The cell to fill next for a receiver, or NULL while the ring is full. Then `rd_post` it. */
rd_cell *rd_vacant(const rd_mailbox *mailbox, int receiver);
void rd_post(const rd_mailbox *mailbox, int receiver);

/* The oldest message from a sender, or NULL. `rd_release` frees its cell. */
const rd_cell *rd_oldest(const rd_mailbox *mailbox, int sender);
void rd_release(const rd_mailbox *mailbox, int sender);

#endif
