#include "backlog.h"

#include "scale.h"

enum { HOUR_TICKS = 3600000 / PONDEAR_TICK_MS };

static int share_a_packet(const pondear_calls *a, const pondear_calls *b) {
    return a->model == b->model && a->inexact == b->inexact;
}

PONDEAR_APART int same_kind(const pondear_calls *a, const pondear_calls *b) {
    return a->label == b->label && share_a_packet(a, b);
}

// The index after the last record of the kind that begins at `start`.
PONDEAR_APART int kind_end(const pondear_backlog *backlog, int start) {
    int end = start + 1;
    while (end < backlog->used && same_kind(&backlog->calls[start], &backlog->calls[end])) end++;
    return end;
}

PONDEAR_APART void insert(pondear_backlog *backlog, int at, const pondear_calls *calls) {
    for (int i = backlog->used++; i > at; i--)
        pondear_copy_bytes(&backlog->calls[i], &backlog->calls[i - 1], sizeof *calls);
    pondear_copy_bytes(&backlog->calls[at], calls, sizeof *calls);
}

PONDEAR_APART void take_out(pondear_backlog *backlog, int at) {
    backlog->used--;
    for (int i = at; i < backlog->used; i++)
        pondear_copy_bytes(&backlog->calls[i], &backlog->calls[i + 1], sizeof(pondear_calls));
}

PONDEAR_APART uint32_t joined_ticks(const pondear_calls *a, const pondear_calls *b) {
    return (uint32_t)(a->last > b->last ? a->last : b->last) - (uint32_t)(a->first < b->first ? a->first : b->first);
}

PONDEAR_APART int can_join(const pondear_calls *a, const pondear_calls *b, int by_the_hour) {
    int detections = a->detections + b->detections;
    if (a->sending || b->sending) return 0;
    if (by_the_hour) return detections <= PONDEAR_MOST_COUNTED && joined_ticks(a, b) <= HOUR_TICKS;
    return detections <= UINT16_MAX;
}

PONDEAR_APART void join(pondear_calls *into, const pondear_calls *other) {
    if (other->first < into->first) into->first = other->first;
    if (other->last > into->last) into->last = other->last;
    into->detections = (uint16_t)(into->detections + other->detections);
    into->confidence = 0;
}

static void join_with_next(pondear_backlog *backlog, int at) {
    join(&backlog->calls[at], &backlog->calls[at + 1]);
    take_out(backlog, at + 1);
}

int pondear_backlog_add(pondear_backlog *backlog, const pondear_calls *calls) {
    int end = backlog->used, full = backlog->used == backlog->capacity;
    while (end && !same_kind(&backlog->calls[end - 1], calls)) end--;
    if (end) {
        pondear_calls *newest = &backlog->calls[end - 1];
        int counting = newest->detections > 1 && can_join(newest, calls, 1);
        if (counting || (full && newest->detections + calls->detections <= UINT16_MAX)) {
            join(newest, calls);
            return 1;
        }
    }
    if (!full) insert(backlog, end ? end : backlog->used, calls);
    return !full;
}

// The first of the two neighbours from `start` to `end` that would make the shortest count, or -1.
static int closest_pair(const pondear_backlog *backlog, int start, int end, int by_the_hour) {
    uint32_t shortest = UINT32_MAX;
    int closest = -1;
    for (int i = start; i + 1 < end; i++) {
        const pondear_calls *calls = &backlog->calls[i];
        if (can_join(calls, calls + 1, by_the_hour) && joined_ticks(calls, calls + 1) < shortest) {
            shortest = joined_ticks(calls, calls + 1);
            closest = i;
        }
    }
    return closest;
}

// Where the kind with the most records begins, among those with two that can be joined; or -1.
static int commonest_kind(const pondear_backlog *backlog, int by_the_hour) {
    int commonest = -1, most = 0;
    for (int start = 0, end; start < backlog->used; start = end) {
        end = kind_end(backlog, start);
        if (end - start > most && closest_pair(backlog, start, end, by_the_hour) >= 0) {
            most = end - start;
            commonest = start;
        }
    }
    return commonest;
}

void pondear_backlog_shrink(pondear_backlog *backlog, uint32_t affordable, uint32_t most) {
    int start;
    while (backlog->used > affordable && (start = commonest_kind(backlog, 1)) >= 0) {
        for (int i = start, end = kind_end(backlog, start); i + 1 < end; i++)
            for (; i + 1 < end && can_join(&backlog->calls[i], &backlog->calls[i + 1], 1); end--)
                join_with_next(backlog, i);
    }
    while (backlog->used > most && (start = commonest_kind(backlog, 0)) >= 0)
        join_with_next(backlog, closest_pair(backlog, start, kind_end(backlog, start), 0));
}

uint32_t pondear_backlog_detections(const pondear_backlog *backlog) {
    uint32_t detections = 0;
    for (int i = 0; i < backlog->used; i++) detections += backlog->calls[i].detections;
    return detections;
}

uint32_t pondear_backlog_ready(const pondear_backlog *backlog) {
    uint32_t ready = 0;
    for (int i = 0; i < backlog->used; i++) ready += (uint32_t)share_a_packet(backlog->calls, &backlog->calls[i]);
    return ready;
}

void pondear_backlog_choose(pondear_backlog *backlog, uint32_t records) {
    for (int depth = 0; records && depth < backlog->used; depth++) {
        for (int start = 0, end; records && start < backlog->used; start = end) {
            end = kind_end(backlog, start);
            if (start + depth >= end || !share_a_packet(backlog->calls, &backlog->calls[start])) continue;
            pondear_calls *calls = &backlog->calls[start + depth];
            calls->sending = calls->detections < PONDEAR_MOST_COUNTED ? calls->detections : PONDEAR_MOST_COUNTED;
            records--;
        }
    }
}

void pondear_backlog_settle(pondear_backlog *backlog, int sent) {
    for (int i = 0; !sent && i < backlog->used; i++) backlog->calls[i].sending = 0;
    for (int start = 0; start < backlog->used;) {
        int end = kind_end(backlog, start);
        if (!backlog->calls[start].sending) start = end;  // a kind that has a turn gives its oldest record
        for (; end > start; end--) {
            pondear_calls rest;
            pondear_copy_bytes(&rest, &backlog->calls[start], sizeof rest);
            take_out(backlog, start);
            rest.detections = (uint16_t)(rest.detections - rest.sending);
            rest.sending = 0;
            if (rest.detections) insert(backlog, backlog->used, &rest);
        }
    }
}
