#include "channel.h"

#include <stdlib.h>
#include <string.h>

#define TINY_BYTES 32

/* A slot starts with one cache line. A tiny call fits in it, and so costs one cache miss. */
typedef struct {
    rd_beacon filled;
    rd_claim claim;
    uint64_t longest; /* The most bytes that the rank sends to any other. */
    char tiny[TINY_BYTES];
} header;
_Static_assert(sizeof(header) == RD_CACHE_LINE, "a header is one cache line");

/* The gap keeps the same offset in different slots out of the same cache set. */
#define STRIDE(slot_bytes) (sizeof(header) + (slot_bytes) + 4 * RD_CACHE_LINE)

/* Up to this many bytes in all, one step with redundant sums beats two steps without. */
#define ONE_STEP_BYTES (64 * 1024)

size_t rd_channel_bytes(int size, size_t slot_bytes) { return 2 * (size_t)size * STRIDE(slot_bytes); }

static header *header_of(const rd_channel *channel, int rank) {
    size_t slot = 2 * (size_t)rank + channel->step % 2;
    return (header *)(channel->memory + slot * STRIDE(channel->slot_bytes));
}

static char *slot_of(const rd_channel *channel, int rank) {
    return (char *)(header_of(channel, rank) + 1);
}

/* This rank's own. Once all have met, nobody still reads it. */
static char *next_slot(const rd_channel *channel) {
    size_t slot = 2 * (size_t)channel->rank + (channel->step + 1) % 2;
    return channel->memory + slot * STRIDE(channel->slot_bytes) + sizeof(header);
}

static uint32_t uses_so_far(const rd_channel *channel) {
    return (uint32_t)((channel->step - 1) / 2);
}

bool rd_has_arrived(const rd_channel *channel, int rank) {
    return atomic_load(&header_of(channel, rank)->filled.count) != uses_so_far(channel);
}

typedef struct {
    const rd_beacon *filled;
    uint32_t uses;
} awaited_slot;

static bool is_filled(const void *subject) {
    const awaited_slot *slot = subject;
    return atomic_load(&slot->filled->count) != slot->uses;
}

static bool meet(const rd_channel *channel, rd_watch *watch) {
    rd_raise(&header_of(channel, channel->rank)->filled);
    for (int rank = 0; rank < channel->size; rank++) {
        rd_beacon *filled = &header_of(channel, rank)->filled;
        awaited_slot slot = {filled, uses_so_far(channel)};
        if (rank != channel->rank && !rd_wait(filled, is_filled, &slot, watch)) return false;
    }
    return true;
}

/* The first step of a call. `longest` goes in as this rank's, and comes out as the group's. */
static rd_status agree(const rd_channel *channel, rd_claim claim, size_t *longest,
                       rd_watch *watch) {
    header *own = header_of(channel, channel->rank);
    own->claim = claim;
    own->longest = *longest;
    if (!meet(channel, watch)) return RD_GAVE_UP;
    uint64_t balance = 0;
    for (int rank = 0; rank < channel->size; rank++) {
        const header *other = header_of(channel, rank);
        if (other->claim.signature != claim.signature) return RD_MISMATCH;
        balance += other->claim.balance;
        if (other->longest > *longest) *longest = other->longest;
    }
    return balance ? RD_MISMATCH : RD_DONE;
}

/* At most `limit` bytes of a span, from `at` on. */
static rd_span piece(rd_span span, size_t at, size_t limit) {
    if (at >= span.bytes) return (rd_span){NULL, 0};
    return (rd_span){span.data + at, span.bytes - at < limit ? span.bytes - at : limit};
}

static void copy_in(char *slot, rd_span from) {
    if (from.bytes) memcpy(slot, from.data, from.bytes);
}

static size_t share_of(size_t bytes, int ways) {
    return bytes / (size_t)ways / RD_CACHE_LINE * RD_CACHE_LINE;
}

static rd_status all_reduce_at_once(rd_channel *channel, rd_claim claim, rd_span values,
                                    const rd_reduction *how, rd_watch *watch) {
    const char *sources[RD_MAX_RANKS];
    size_t offset = values.bytes <= TINY_BYTES ? offsetof(header, tiny) : sizeof(header);
    size_t longest = 0;
    channel->step++;
    copy_in((char *)header_of(channel, channel->rank) + offset, values);
    rd_status status = agree(channel, claim, &longest, watch);
    if (status != RD_DONE) return status;
    for (int rank = 0; rank < channel->size; rank++)
        sources[rank] = rank == channel->rank ? values.data
                                              : (char *)header_of(channel, rank) + offset;
    rd_reduce(how, values.data, NULL, sources, channel->size, values.bytes);
    return RD_DONE;
}

/* Each rank reduces one part of every chunk. A slot holds the rank's input for the others' parts
 * of this chunk, and in its own part its result for the chunk before. So a chunk takes one step. */
static rd_status all_reduce_in_parts(rd_channel *channel, rd_claim claim, rd_span values,
                                     const rd_reduction *how, rd_watch *watch) {
    const char *sources[RD_MAX_RANKS];
    int own = channel->rank, size = channel->size;
    size_t part = share_of(channel->slot_bytes, size), longest = 0;
    size_t even = share_of(values.bytes, size) + RD_CACHE_LINE;
    if (even < part) part = even;
    size_t chunk = part * (size_t)size;
    for (size_t at = 0; at < values.bytes + chunk; at += chunk) {
        channel->step++;
        for (int rank = 0; rank < size; rank++) {
            rd_span in = piece(values, at + rank * part, part);
            if (rank != own) how->kernels->copy(slot_of(channel, own) + rank * part, in.data, in.bytes);
        }
        rd_status status = !at ? agree(channel, claim, &longest, watch)
                               : meet(channel, watch) ? RD_DONE : RD_GAVE_UP;
        if (status != RD_DONE) return status;
        rd_span mine = piece(values, at + own * part, part);
        for (int rank = 0; rank < size; rank++) {
            const char *slot = slot_of(channel, rank);
            sources[rank] = rank == own ? mine.data : slot + own * part;
            if (!at || rank == own) continue;
            rd_span out = piece(values, at - chunk + rank * part, part);
            how->kernels->copy(out.data, slot + rank * part, out.bytes);
        }
        rd_reduce(how, mine.data, next_slot(channel) + own * part, sources, size, mine.bytes);
    }
    return RD_DONE;
}

rd_status rd_all_reduce(rd_channel *channel, uint64_t signature, rd_span values,
                        const rd_reduction *how, rd_watch *watch) {
    rd_claim claim = {signature, 0};
    bool is_small = values.bytes * (size_t)channel->size <= ONE_STEP_BYTES;
    return is_small && values.bytes <= channel->slot_bytes
               ? all_reduce_at_once(channel, claim, values, how, watch)
               : all_reduce_in_parts(channel, claim, values, how, watch);
}

typedef struct {
    rd_channel *channel;
    bool is_shared;
    const rd_span *sends, *receives;
    const rd_reduction *how;
    int ways;    /* Among how many receivers a slot is divided. */
    size_t part; /* The most bytes for each of them in one step. */
    bool is_streamed, may_lend;
} exchange;

static void copy_out(const exchange *call, rd_span to, const char *from) {
    if (!to.bytes || to.data == from) return;
    if (call->is_streamed) rd_stream(to.data, from, to.bytes);
    else memcpy(to.data, from, to.bytes);
}

/* Whether the sender, in the first step, posts where its data lies and not the data. */
static bool lends(const exchange *call, int sender) {
    return call->may_lend && rd_is_worth_lending(header_of(call->channel, sender)->longest);
}

/* Where the sender puts this step's bytes for a receiver. A rank needs no place for itself. */
static char *place(const exchange *call, int sender, int receiver, size_t at) {
    header *first = header_of(call->channel, sender);
    size_t position = call->is_shared ? 0 : (size_t)(receiver - (receiver > sender));
    bool is_tiny = !at && first->longest * (size_t)call->ways <= TINY_BYTES;
    return is_tiny ? first->tiny + position * first->longest
                   : (char *)(first + 1) + position * call->part;
}

static void post(const exchange *call, size_t at) {
    int own = call->channel->rank;
    for (int rank = 0; rank < call->channel->size; rank++) {
        if (rank == own || !call->sends[rank].bytes) continue;
        char *target = place(call, own, rank, at);
        if (!at && lends(call, own)) rd_lend(&call->channel->lender, call->sends[rank].data, target);
        else copy_in(target, piece(call->sends[rank], at, call->part));
        if (call->is_shared) return;
    }
}

static void collect(const exchange *call, size_t at) {
    const char *sources[RD_MAX_RANKS];
    int own = call->channel->rank, size = call->channel->size;
    rd_span result = piece(call->receives[own], at, call->part);
    for (int rank = 0; rank < size; rank++) {
        sources[rank] = rank == own ? piece(call->sends[own], at, call->part).data
                                    : place(call, rank, own, at);
        if (!call->how && rank != own)
            copy_out(call, piece(call->receives[rank], at, call->part), sources[rank]);
    }
    if (call->how) rd_reduce(call->how, result.data, NULL, sources, size, result.bytes);
    else copy_out(call, result, sources[own]);
}

/* All of the call at once. A second step keeps the lenders, and says whether every loan held. */
static rd_status borrow(const exchange *call, rd_watch *watch) {
    rd_channel *channel = call->channel;
    int own = channel->rank;
    bool has_failed = false;
    for (int rank = 0; rank < channel->size; rank++) {
        rd_span to = call->receives[rank];
        if (rank == own) copy_out(call, to, call->sends[own].data);
        else if (!lends(call, rank)) copy_out(call, to, place(call, rank, own, 0));
        else has_failed |= to.bytes && !rd_borrow(place(call, rank, own, 0), to);
    }
    channel->step++;
    header_of(channel, own)->longest = has_failed;
    if (!meet(channel, watch)) return RD_GAVE_UP;
    for (int rank = 0; rank < channel->size; rank++)
        channel->may_lend &= !header_of(channel, rank)->longest;
    return RD_DONE;
}

static bool does_any_lend(const exchange *call) {
    for (int rank = 0; rank < call->channel->size; rank++)
        if (lends(call, rank)) return true;
    return false;
}

static rd_status run_exchange(exchange *call, rd_claim claim, rd_watch *watch) {
    rd_channel *channel = call->channel;
    size_t longest = 0;
    for (int rank = 0; rank < channel->size; rank++)
        if (call->sends[rank].bytes > longest) longest = call->sends[rank].bytes;
    for (size_t at = 0; !at || at < longest; at += call->part) {
        channel->step++;
        if (!at) header_of(channel, channel->rank)->longest = longest;
        post(call, at);
        rd_status status = !at ? agree(channel, claim, &longest, watch)
                               : meet(channel, watch) ? RD_DONE : RD_GAVE_UP;
        if (status != RD_DONE) return status;
        if (!at && does_any_lend(call)) {
            bool is_whole = longest <= RD_LONGEST_LOAN;
            if (is_whole && ((status = borrow(call, watch)) != RD_DONE || channel->may_lend))
                return status;
            call->may_lend = false;
            return run_exchange(call, claim, watch);
        }
        collect(call, at);
    }
    return RD_DONE;
}

static bool is_same(rd_span a, rd_span b) { return a.data == b.data && a.bytes == b.bytes; }

/* Whether a result could overwrite a span before it has been sent. What a rank sends to itself may
 * be `in_place`, since each piece of it is read before that piece of the result is written. */
static bool is_in_the_way(rd_span sent, const rd_span *receives, int size, rd_span in_place) {
    for (int rank = 0; sent.bytes && rank < size; rank++) {
        rd_span to = receives[rank];
        bool is_crossed = to.bytes && (uintptr_t)to.data < (uintptr_t)sent.data + sent.bytes &&
                          (uintptr_t)sent.data < (uintptr_t)to.data + to.bytes;
        if (is_crossed && !(is_same(to, sent) && is_same(to, in_place))) return true;
    }
    return false;
}

rd_status rd_exchange(rd_channel *channel, rd_claim claim, bool is_shared, const rd_span *sends,
                      const rd_span *receives, const rd_reduction *how, rd_watch *watch) {
    int own = channel->rank, size = channel->size, ways = is_shared || size == 1 ? 1 : size - 1;
    rd_span apart[RD_MAX_RANKS];
    char *copies[RD_MAX_RANKS];
    int count = 0;
    rd_status status = RD_DONE;
    rd_span in_place = is_same(sends[own], receives[own]) ? sends[own] : (rd_span){NULL, 0};
    size_t received = 0, part = share_of(channel->slot_bytes, ways);
    for (int rank = 0; rank < size && status == RD_DONE; rank++) {
        received += receives[rank].bytes;
        apart[rank] = sends[rank];
        if (rank && is_same(sends[rank], sends[rank - 1])) {
            apart[rank] = apart[rank - 1];
        } else if (is_in_the_way(sends[rank], receives, size, in_place)) {
            apart[rank].data = copies[count++] = malloc(sends[rank].bytes);
            if (apart[rank].data) copy_in(apart[rank].data, sends[rank]);
            else status = RD_NO_MEMORY;
        }
    }
    /* What a rank sends to itself must fill what it receives, or the copy would overrun. */
    claim.balance += sends[own].bytes != receives[own].bytes;
    /* A rank with too little to lend must get all of it into the first step. */
    bool may_lend = channel->may_lend && !how && part + 1 >= RD_SHORTEST_LOAN;
    exchange call = {channel, is_shared, apart, receives, how, ways, part,
                     received >= RD_STREAMED_BYTES, may_lend};
    if (status == RD_DONE) status = run_exchange(&call, claim, watch);
    if (status == RD_GAVE_UP) rd_withdraw(&channel->lender);
    while (count) free(copies[--count]);
    return status;
}
