/* Messages between pairs of ranks, for all the groups of the processes that started together.
 *
 * A sender makes an offer, which holds a short message whole, or a loan of a longer one. The
 * receiver matches it with a call, and accepts or refuses. Only then does the rest flow, and only
 * then has the send ended. So a message that nobody receives holds up no other.
 * Whichever thread drives moves all transfers.
 * Any thread may call these functions. Ranks count among all the processes. */
#ifndef REFDIST_POST_H
#define REFDIST_POST_H

#include "list.h"
#include "mailbox.h"

typedef enum { RD_OPEN, RD_DELIVERED, RD_REFUSED, RD_CANCELLED } rd_outcome;

typedef struct {
    rd_link listed, queued;
    rd_envelope envelope;
    rd_span data;
    size_t moved;
    uint64_t id;     /* Unique in this process. */
    uint32_t number; /* The end of the sender's `id`. */
    int peer;        /* -1 until a receive from any rank has been matched. */
    int owed;        /* The kind of cell that it is queued to send. */
    bool is_send, is_matched, is_tracked;
    rd_outcome outcome;
} rd_transfer;

typedef struct rd_post rd_post;

/* These two give NULL if there is no memory. */
rd_post *rd_open_post(rd_mailbox mailbox);
rd_transfer *rd_start(rd_post *post, bool is_send, int peer, rd_envelope envelope, rd_span data);
void rd_close_post(rd_post *post);

/* The starter frees a transfer once it has ended, or else hands it over with `rd_track`.
 * `rd_collect` gives the tracked ones that have ended, one at a time, for the caller to free. */
uint64_t rd_track(rd_post *post, rd_transfer *transfer);
rd_transfer *rd_collect(rd_post *post);
uint64_t rd_tracked_ends(rd_post *post);

/* Until the transfer has ended, or with NULL, until `rd_tracked_ends` differs from `ends`.
 * False if the watch gave up. */
bool rd_drive(rd_post *post, const rd_transfer *transfer, uint64_t ends, rd_watch *watch);

/* Do what can be done at once. The result changes whenever any transfer has got further. */
uint64_t rd_poll(rd_post *post);

/* Sleep while other threads see to the tracked transfers. False once there have been none for a
 * while. */
bool rd_doze(rd_post *post);

/* End all the transfers of a group. */
void rd_cancel(rd_post *post, uint64_t context);

#endif
