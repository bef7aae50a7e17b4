/* What the kernel can say about pages without our reading them. */
#pragma once

#include "basics.h"

/* Starts zeroed. */
struct kernel {
    struct file *userfaults, *pagemap;
    bool without_mincore;
};

typedef void kernel_report(void *context, struct range pages);

/* Opens the page map, while the host still lets us. Without it there may be no way to tell residency. */
void kernel_open(struct kernel *kernel);

/* Reports the runs of resident pages in `range`, in order. Returns 0 or a negative errno value. */
int kernel_resident(struct kernel *kernel, struct range range, kernel_report *report, void *context);

/* Sets up userfaultfd's asynchronous write protection: Linux 6.7, with no privilege. */
int kernel_start_tracking(struct kernel *kernel);

/* Ends it, and so every registration. */
void kernel_stop_tracking(struct kernel *kernel);

int kernel_track(struct kernel *kernel, struct range range);
void kernel_untrack(struct kernel *kernel, struct range range);

/* How many page faults the process has had, or a negative errno value. Each write to an armed page is one,
 * also through a system call or /proc/self/mem. */
long kernel_faults(void);

/* Reports the resident pages in `range`, which is tracked, that were written since they were armed. With
 * `arm` it also arms them: that interrupts the host's threads once, and the next write to each page costs
 * a minor fault. Returns -EPERM if the range is no longer tracked. */
int kernel_written(struct kernel *kernel, struct range range, bool arm, kernel_report *report, void *context);
