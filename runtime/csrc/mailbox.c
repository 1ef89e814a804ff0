#include "mailbox.h"

#define CELLS 4

typedef struct {
    _Alignas(RD_CACHE_LINE) _Atomic uint32_t posted;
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
    uint32_t posted = atomic_load(&ring->posted);
    return posted - atomic_load(&ring->released) < CELLS ? cell_of(mailbox, ring, posted) : NULL;
}

void rd_post(const rd_mailbox *mailbox, int receiver) {
    atomic_fetch_add(&ring_of(mailbox, mailbox->rank, receiver)->posted, 1);
    rd_raise(rd_bell(mailbox, receiver));
}

const rd_cell *rd_oldest(const rd_mailbox *mailbox, int sender) {
    ring *ring = ring_of(mailbox, sender, mailbox->rank);
    uint32_t released = atomic_load(&ring->released);
    return atomic_load(&ring->posted) != released ? cell_of(mailbox, ring, released) : NULL;
}

void rd_release(const rd_mailbox *mailbox, int sender) {
    ring *ring = ring_of(mailbox, sender, mailbox->rank);
    uint32_t released = atomic_fetch_add(&ring->released, 1);
    if (atomic_load(&ring->posted) - released >= CELLS) rd_raise(rd_bell(mailbox, sender));
}
