/* A circular list whose links lie inside its items. A list is a link of its own. */
#ifndef REFDIST_LIST_H
#define REFDIST_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct rd_link {
    struct rd_link *previous, *next;
} rd_link;

#define RD_ITEM(link, type, member) ((type *)((char *)(link) - offsetof(type, member)))

static inline void rd_clear(rd_link *link) { link->previous = link->next = link; }

static inline bool rd_is_empty(const rd_link *list) { return list->next == list; }

/* An item that is in no list stays so. */
static inline void rd_remove(rd_link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    rd_clear(link);
}

static inline void rd_append(rd_link *list, rd_link *link) {
    *link = (rd_link){list->previous, list};
    list->previous->next = link;
    list->previous = link;
}

#endif
