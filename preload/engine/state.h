/* What the engine's files share: engine.c owns the stages, events.c empties the ring, looks.c takes looks. */
#pragma once

#include "capture/output/output.h"
#include "preload/engine/engine.h"
#include "preload/engine/makers.h"
#include "preload/engine/pace.h"

/* What the last look left to the next waking. */
struct plan {
    struct appointment look;
    uint64_t woken, pause; /* when the watcher last had its say, and how long it may be left alone */
    uint64_t trimmed;      /* when the heap last gave back its spare blocks */
    unsigned dozes;        /* how many looks in a row watcher_is_still may still stand in for */
    bool hurry;
};

struct engine {
    struct decoder *decoder;
    struct tracker *tracker;
    struct watcher *watcher;
    struct output_state *output;
    struct makers makers;
    struct pace pace;
    struct plan plan;
    struct range found;                      /* holds the functions found since the last look */
    uint64_t opened;                         /* when the stages were */
    uint64_t settled, settle_due;            /* when the tracker was last settled, and wants to be next */
    uint64_t forked;                         /* when, in a child with inherited code that has no files yet */
    uint64_t process_cpu, own_cpu, host_cpu; /* at the last look */
    bool acquired, lasting, unsettled, host_has_dump;
    struct {
        uint64_t looks, pages, functions, claims;
    } count;
};

extern struct engine engine __attribute__((visibility("hidden")));

/* Opens the stages and our descriptors, unless that is done. Returns whether there is work to be done. */
bool engine_get_ready(void);

/* Creates this process's files, unless that is done. */
void engine_start_files(void);

/* As tracker_settle. */
void engine_settle(uint64_t now, bool final);
