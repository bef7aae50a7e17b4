/* What the kernel can say about a process's pages without our reading them. */
#pragma once

#include "os/target.h"

/* Starts zeroed, but for its files. Without the page map there may be no way to tell residency. */
struct page_query {
    struct file *userfaults, *pagemap;
    bool without_mincore; /* as in any other process */
    bool without_scan;
};

void page_query_close(struct page_query *query);

/* Visits the runs of resident pages in `range`, in order. Returns 0 or a negative errno value. */
int page_query_resident(struct page_query *query, struct range range, page_visitor *visit, void *context);

/* A userfaultfd for the calling process, or a negative errno value. */
int page_query_open_userfaults(void);
/* Sets up its asynchronous write protection: Linux 6.7, with no privilege. */
int page_query_start_tracking(struct page_query *query);
/* Ends it, and so every registration. */
void page_query_stop_tracking(struct page_query *query);
int page_query_track(struct page_query *query, struct range range, bool on);

/* Visits the resident pages in `range`, which is tracked, that were written since they were armed. With
 * `arm` it also arms them: that interrupts the host's threads once, and the next write to each page costs
 * a minor fault. Returns -EPERM if the range is no longer tracked. */
int page_query_written(struct page_query *query, struct range range, bool arm, page_visitor *visit,
                       void *context);
