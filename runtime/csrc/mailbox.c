#include "mailbox.h"

#define CELLS 8
_Static_assert(sizeof(rd_cell) == RD_CACHE_LINE, "a cell starts with one cache line");

/* The receiver looks only at the cells, and the sender at `released` only when it seems to have
 * no room. So a small message costs one cache miss. */
typedef struct {
    _Alignas(RD_CACHE_LINE) _Atomic uint32_t sent, known_released;
    _Alignas(RD_CACHE_LINE) _Atomic uint32_t released;
} ring;

static size_t ring_bytes(size_t capacity) {
    return sizeof(ring) + CELLS * (sizeof(rd_cell) + capacity);
}

size_t rd_mailbox_bytes(int size, size_t capacity) {
    return (size_t)size * (RD_CACHE_LINE + (size_t)size * ring_bytes(capacity));
}

rd_beacon *rd_bell(const rd_mailbox *mailbox, int rank) {
    return (rd_beacon *)(mailbox->memory + (size_t)rank * RD_CACHE_LINE);
}

static ring *ring_of(const rd_mailbox *mailbox, int sender, int receiver) {
    size_t size = (size_t)mailbox->size, pair = (size_t)sender * size + (size_t)receiver;
    return (ring *)(mailbox->memory + size * RD_CACHE_LINE + pair * ring_bytes(mailbox->capacity));
}

static rd_cell *cell_of(const rd_mailbox *mailbox, ring *ring, uint32_t number) {
    return (rd_cell *)((char *)(ring + 1) + number % CELLS * (sizeof(rd_cell) + mailbox->capacity));
}

rd_cell *rd_vacant(const rd_mailbox *mailbox, int receiver) {
    ring *ring = ring_of(mailbox, mailbox->rank, receiver);
    uint32_t released = atomic_load(&ring->known_released), sent = atomic_load(&ring->sent);
    if (sent - released >= CELLS) {
        released = atomic_load(&ring->released);
        atomic_store_explicit(&ring->known_released, released, memory_order_release);
    }
    return sent - released < CELLS ? cell_of(mailbox, ring, sent) : NULL;
}

void rd_dispatch(const rd_mailbox *mailbox, int receiver) {
    ring *ring = ring_of(mailbox, mailbox->rank, receiver);
    uint32_t sent = atomic_load(&ring->sent);
    atomic_store_explicit(&ring->sent, sent + 1, memory_order_release);
    atomic_store(&cell_of(mailbox, ring, sent)->serial, sent + 1);
    rd_nudge(rd_bell(mailbox, receiver));
}

rd_cell *rd_oldest(const rd_mailbox *mailbox, int sender) {
    ring *ring = ring_of(mailbox, sender, mailbox->rank);
    uint32_t released = atomic_load(&ring->released);
    rd_cell *cell = cell_of(mailbox, ring, released);
    return atomic_load(&cell->serial) == released + 1 ? cell : NULL;
}

void rd_release(const rd_mailbox *mailbox, int sender) {
    atomic_fetch_add(&ring_of(mailbox, sender, mailbox->rank)->released, 1);
    rd_nudge(rd_bell(mailbox, sender));
}
