#define _GNU_SOURCE
#include "post.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernels.h"
#include "loan.h"

enum { OFFER, LOAN, ACCEPT, REFUSE, DATA };

/* An offer that comes before its receive keeps this much. Anything longer is sent again. */
#define KEPT_BYTES 256
#define CELLS_IN_A_PASS 8
#define BRIEF_PASSES 5
#define DOZE_NANOSECONDS 1000000
#define IDLE_DOZES 10

typedef struct {
    rd_link listed;
    rd_envelope envelope;
    int sender;
    uint32_t kind, number, bytes;
    char data[];
} early_offer;

typedef struct {
    rd_link queue;
    _Atomic bool is_waiting; /* For room in the ring. */
} outbox;

struct rd_post {
    rd_mailbox mailbox;
    rd_lender lender;
    pthread_mutex_t lock; /* Nothing that holds it waits for anything else. */
    rd_link open, ended, offers;
    uint64_t ids, tracked, tracked_ends;
    int first_sender;
    _Atomic uint64_t moves;
    outbox outboxes[];
};

rd_post *rd_open_post(rd_mailbox mailbox) {
    rd_post *post = calloc(1, sizeof(rd_post) + (size_t)mailbox.size * sizeof(outbox));
    if (!post) return NULL;
    post->mailbox = mailbox;
    rd_set_up_lender(&post->lender);
    pthread_mutex_init(&post->lock, NULL);
    rd_clear(&post->open);
    rd_clear(&post->ended);
    rd_clear(&post->offers);
    for (int rank = 0; rank < mailbox.size; rank++) rd_clear(&post->outboxes[rank].queue);
    return post;
}

static void free_all(rd_link *list) {
    for (rd_link *link = list->next, *next; link != list; link = next) {
        next = link->next;
        free(link);
    }
}

void rd_close_post(rd_post *post) {
    free_all(&post->open);
    free_all(&post->ended);
    free_all(&post->offers);
    free(post);
}

static void lock(rd_post *post) { pthread_mutex_lock(&post->lock); }

/* Another thread of this process may be waiting for what has changed. */
static uint64_t unlock(rd_post *post, bool has_moved) {
    uint64_t moves = has_moved ? ++post->moves : post->moves;
    pthread_mutex_unlock(&post->lock);
    if (has_moved) rd_nudge(rd_bell(&post->mailbox, post->mailbox.rank));
    return moves;
}

static void list_ended(rd_post *post, rd_transfer *transfer) {
    rd_append(&post->ended, &transfer->listed);
    post->tracked_ends++;
}

static void end(rd_post *post, rd_transfer *transfer, rd_outcome outcome) {
    rd_remove(&transfer->listed);
    rd_remove(&transfer->queued);
    transfer->outcome = outcome;
    if (transfer->is_tracked) list_ended(post, transfer);
}

static void owe(rd_post *post, rd_transfer *transfer, int kind) {
    transfer->owed = kind;
    rd_append(&post->outboxes[transfer->peer].queue, &transfer->queued);
}

static size_t rest_of(const rd_transfer *transfer) { return transfer->data.bytes - transfer->moved; }

static void take_data(rd_transfer *transfer, const char *data, size_t bytes) {
    if (bytes > rest_of(transfer)) bytes = rest_of(transfer);
    if (!bytes) return;
    char *to = transfer->data.data + transfer->moved;
    if (transfer->data.bytes >= RD_STREAMED_BYTES) rd_stream(to, data, bytes);
    else memcpy(to, data, bytes);
    transfer->moved += bytes;
}

static bool takes(const rd_transfer *transfer, int sender, rd_envelope envelope) {
    return !transfer->is_send && !transfer->is_matched &&
           (transfer->peer == sender || transfer->peer < 0) &&
           transfer->envelope.context == envelope.context && transfer->envelope.tag == envelope.tag;
}

static void answer(rd_post *post, rd_transfer *transfer, const early_offer *offer, const char *data) {
    bool is_agreed = transfer->envelope.claim == offer->envelope.claim;
    transfer->is_matched = true;
    transfer->peer = offer->sender;
    transfer->number = offer->number;
    if (is_agreed && offer->kind == OFFER) take_data(transfer, data, offer->bytes);
    else if (is_agreed && rd_borrow(data, transfer->data)) transfer->moved = transfer->data.bytes;
    owe(post, transfer, is_agreed ? ACCEPT : REFUSE);
}

typedef enum { UNREAD, READ, DECISIVE } reading;

static reading read_offer(rd_post *post, int sender, rd_cell *cell) {
    early_offer offer = {.envelope = cell->envelope, sender, cell->kind, cell->number, cell->bytes};
    for (rd_link *link = post->open.next; link != &post->open; link = link->next) {
        if (!takes((rd_transfer *)link, sender, offer.envelope)) continue;
        answer(post, (rd_transfer *)link, &offer, rd_data_of(cell, cell->bytes));
        return DECISIVE;
    }
    if (offer.bytes > KEPT_BYTES) offer.bytes = 0;
    early_offer *kept = malloc(sizeof(early_offer) + offer.bytes);
    if (!kept) return UNREAD;
    *kept = offer;
    memcpy(kept->data, rd_data_of(cell, cell->bytes), offer.bytes);
    rd_append(&post->offers, &kept->listed);
    return READ;
}

static reading read_cell(rd_post *post, int sender, rd_cell *cell) {
    if (cell->kind <= LOAN) return read_offer(post, sender, cell);
    for (rd_link *link = post->open.next; link != &post->open; link = link->next) {
        rd_transfer *transfer = (rd_transfer *)link;
        bool is_meant = cell->kind == DATA ? transfer->is_matched : transfer->is_send;
        if (!is_meant || transfer->peer != sender || transfer->number != cell->number) continue;
        if (cell->kind == DATA) take_data(transfer, rd_data_of(cell, cell->bytes), cell->bytes);
        else transfer->moved = cell->bytes < rest_of(transfer) ? cell->bytes : rest_of(transfer);
        if (cell->kind == REFUSE || !rest_of(transfer)) {
            end(post, transfer, cell->kind == REFUSE ? RD_REFUSED : RD_DELIVERED);
            return DECISIVE;
        }
        if (cell->kind == ACCEPT) owe(post, transfer, DATA);
        break;
    }
    return READ;
}

/* It stops at a match or an end. The next offer is best left where it is, with its data, for a
 * receive that the caller may be about to start. */
static bool read_cells(rd_post *post) {
    bool has_read = false;
    for (int turn = 0, size = post->mailbox.size; turn < size; turn++) {
        int sender = (post->first_sender + turn) % size;
        rd_cell *cell;
        for (int n = 0; n < CELLS_IN_A_PASS && (cell = rd_oldest(&post->mailbox, sender)); n++) {
            reading result = read_cell(post, sender, cell);
            if (result == UNREAD) break;
            rd_release(&post->mailbox, sender);
            has_read = true;
            if (result != DECISIVE) continue;
            post->first_sender = sender + 1;
            return true;
        }
    }
    return has_read;
}

static void write_cell(rd_post *post, rd_transfer *transfer, rd_cell *cell) {
    int kind = transfer->owed;
    size_t bytes = transfer->is_send ? rest_of(transfer) : transfer->moved;
    if (kind == LOAN) {
        bytes = sizeof(rd_loan);
        rd_lend(&post->lender, transfer->data.data, rd_data_of(cell, bytes));
    } else if (transfer->is_send) {
        if (bytes > post->mailbox.capacity) bytes = kind == OFFER ? 0 : post->mailbox.capacity;
        if (bytes) memcpy(rd_data_of(cell, bytes), transfer->data.data + transfer->moved, bytes);
    }
    cell->kind = (uint32_t)kind;
    cell->number = transfer->number;
    cell->bytes = (uint32_t)bytes; /* In an answer, how much has arrived. */
    cell->envelope = transfer->envelope;
    rd_dispatch(&post->mailbox, transfer->peer);
    if (kind == DATA) transfer->moved += bytes;
    else rd_remove(&transfer->queued);
    if (kind == REFUSE) end(post, transfer, RD_REFUSED);
    else if (kind > LOAN && !rest_of(transfer)) end(post, transfer, RD_DELIVERED);
}

static bool write_cells(rd_post *post, int receiver) {
    outbox *box = &post->outboxes[receiver];
    int count = 0;
    for (rd_cell *cell; count < CELLS_IN_A_PASS && !rd_is_empty(&box->queue) &&
                        (cell = rd_vacant(&post->mailbox, receiver));
         count++)
        write_cell(post, RD_ITEM(box->queue.next, rd_transfer, queued), cell);
    atomic_store_explicit(&box->is_waiting, !rd_is_empty(&box->queue), memory_order_release);
    return count;
}

static bool advance(rd_post *post) {
    bool has_moved = read_cells(post);
    for (int rank = 0; rank < post->mailbox.size; rank++) has_moved |= write_cells(post, rank);
    return has_moved;
}

rd_transfer *rd_start(rd_post *post, bool is_send, int peer, rd_envelope envelope, rd_span data) {
    rd_transfer *transfer = malloc(sizeof(rd_transfer));
    if (!transfer) return NULL;
    *transfer = (rd_transfer){.envelope = envelope, .data = data, .peer = peer, .is_send = is_send};
    rd_clear(&transfer->queued);
    lock(post);
    transfer->number = (uint32_t)(transfer->id = post->ids++);
    rd_append(&post->open, &transfer->listed);
    if (is_send) owe(post, transfer, rd_is_worth_lending(data.bytes) ? LOAN : OFFER);
    for (rd_link *link = post->offers.next; !is_send && link != &post->offers; link = link->next) {
        early_offer *offer = (early_offer *)link;
        if (!takes(transfer, offer->sender, offer->envelope)) continue;
        answer(post, transfer, offer, offer->data);
        rd_remove(link);
        free(offer);
        break;
    }
    if (transfer->peer >= 0) write_cells(post, transfer->peer);
    unlock(post, true);
    return transfer;
}

uint64_t rd_track(rd_post *post, rd_transfer *transfer) {
    lock(post);
    uint64_t id = transfer->id;
    bool has_ended = transfer->outcome != RD_OPEN;
    transfer->is_tracked = true;
    post->tracked++;
    if (has_ended) list_ended(post, transfer);
    unlock(post, has_ended);
    return id;
}

rd_transfer *rd_collect(rd_post *post) {
    lock(post);
    rd_link *first = rd_is_empty(&post->ended) ? NULL : post->ended.next;
    if (first) rd_remove(first);
    post->tracked -= first != NULL;
    unlock(post, false);
    return (rd_transfer *)first;
}

uint64_t rd_tracked_ends(rd_post *post) {
    lock(post);
    uint64_t ends = post->tracked_ends;
    unlock(post, false);
    return ends;
}

typedef struct {
    rd_post *post;
    uint64_t moves;
} last_look;

/* Without the lock. A wrong yes costs only a pass. */
static bool has_news(const void *subject) {
    const last_look *look = subject;
    const rd_mailbox *mailbox = &look->post->mailbox;
    for (int rank = 0; rank < mailbox->size; rank++) {
        bool is_waiting = atomic_load(&look->post->outboxes[rank].is_waiting);
        if (rd_oldest(mailbox, rank) || (is_waiting && rd_vacant(mailbox, rank))) return true;
    }
    return look->post->moves != look->moves;
}

static bool is_reached(const rd_post *post, const rd_transfer *transfer, uint64_t ends) {
    return transfer ? transfer->outcome != RD_OPEN : post->tracked_ends != ends;
}

bool rd_drive(rd_post *post, const rd_transfer *transfer, uint64_t ends, rd_watch *watch) {
    int64_t look_due = 0;
    for (uint64_t passes = 0;;) {
        lock(post);
        bool has_moved = !is_reached(post, transfer, ends) && advance(post);
        bool is_done = is_reached(post, transfer, ends);
        last_look look = {post, unlock(post, has_moved)};
        if (is_done) return true;
        if (++passes == BRIEF_PASSES) watch->settle(watch);
        if (passes >= BRIEF_PASSES && rd_nanoseconds() > look_due) {
            /* Other threads' messages must not keep this one from signals and its timeout. */
            if (look_due && !watch->notify(watch, false)) return false;
            look_due = rd_nanoseconds() + 2 * RD_LOOK_NANOSECONDS;
        }
        rd_beacon *bell = rd_bell(&post->mailbox, post->mailbox.rank);
        if (!has_moved && !rd_wait(bell, has_news, &look, watch)) return false;
    }
}

uint64_t rd_poll(rd_post *post) {
    lock(post);
    return unlock(post, advance(post));
}

bool rd_doze(rd_post *post) {
    struct timespec pause = {0, DOZE_NANOSECONDS};
    uint64_t ends = 0;
    for (int idle = 0; idle < IDLE_DOZES;) {
        uint64_t moves = post->moves;
        nanosleep(&pause, NULL);
        lock(post);
        bool is_needed = !rd_is_empty(&post->ended) || (post->tracked && post->moves == moves);
        idle = post->tracked || post->tracked_ends != ends ? 0 : idle + 1;
        ends = post->tracked_ends;
        unlock(post, false);
        if (is_needed) return true;
    }
    return false;
}

void rd_cancel(rd_post *post, uint64_t context) {
    lock(post);
    rd_withdraw(&post->lender); /* The messages of other groups are then sent in cells. */
    for (rd_link *link = post->open.next, *next; link != &post->open; link = next) {
        next = link->next;
        if (((rd_transfer *)link)->envelope.context == context)
            end(post, (rd_transfer *)link, RD_CANCELLED);
    }
    unlock(post, true);
}
