/* The writer's side of the sample ring. */
#include "outbox.h"

#include "os/filter.h"
#include "os/log.h"
#include "os/sys.h"
#include "preload/engine/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

struct sample_ring *outbox;
static struct message_image image;
static long own_pid;

/* By now the path may be another process's, so we look where it leads before we open it. */
static int open_by_path(const char *address)
{
    char path[64], link[64] = "";
    const char *name = strchr(address, ':');
    if (!name || name - address >= (long)sizeof path)
        return -EINVAL;
    memcpy(path, address, name - address);
    path[name - address] = '\0';
    sys(SYS_readlinkat, AT_FDCWD, path, link, sizeof link - 1);
    return *link && strstr(link, name) ? (int)sys(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -ENOENT;
}

static void *map_by_path(const char *address, size_t *size)
{
    int descriptor = open_by_path(address);
    /* No warning: a daemon may outlive its recorder, and the recorder reports time that it missed. */
    if (descriptor < 0) {
        log_debug("cannot open the sample ring %s: %E", address, descriptor);
        return NULL;
    }
    *size = sys(SYS_lseek, descriptor, 0, SEEK_END);
    long memory = sys(SYS_mmap, sys_place(*size), *size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    sys(SYS_close, descriptor);
    return memory < 0 ? NULL : (void *)memory;
}

bool outbox_attach(const char *address)
{
    size_t size = 0;
    struct sample_ring *found = recorder_sample_ring(&size) ?: map_by_path(address, &size);
    if (!found)
        return false;
    if (found->version != SAMPLE_RING_VERSION || found->until <= sys_now()) {
        sys_unmap(found, size);
        return false;
    }
    sys(SYS_madvise, found, size, MADV_DONTDUMP);
    outbox = found;
    return true;
}

void outbox_begin_image(bool forked)
{
    image.parent = forked ? image.pid : 0;
    own_pid = sys(SYS_getpid);
    image.pid = recorder_pid() ?: own_pid;
    image.is_announced = recorder_home() == HOME_RECORDER;
    image.born = sys_now();
    if (!forked)
        sys(SYS_prctl, PR_GET_NAME, image.name);
}

long outbox_own_pid(void)
{
    return own_pid;
}

bool outbox_has_tried_filters(void)
{
    return image.is_announced || !filter_inherited();
}

bool outbox_may_read_self(void)
{
    return outbox->can_read_self && outbox_has_tried_filters();
}

bool outbox_shares_pids(void)
{
    return own_pid == image.pid;
}

static struct takeover *takeover_of(uint32_t *tid)
{
    *tid = outbox_shares_pids() ? *tid : image.pid;
    return sample_ring_takeover(outbox, *tid);
}

void outbox_take_over(uint32_t tid, bool for_process, uint64_t from, uint64_t now)
{
    struct takeover *takeover = takeover_of(&tid);
    bool continues = takeover->tid == tid && takeover->until == NEVER && takeover->from >= image.born;
    takeover->last_sample = now;
    takeover->is_for_process = for_process;
    if (continues)
        return;
    takeover->from = from;
    takeover->until = NEVER;
    takeover->tid = tid;
}

void outbox_hand_back(uint32_t tid)
{
    struct takeover *takeover = takeover_of(&tid);
    if (takeover->tid == tid && !takeover->is_for_process)
        takeover->until = sys_now();
}

/* The lowest free slot, so that few of the ring's pages are ever touched. */
struct message *outbox_reserve(struct outbox_ticket *ticket, enum message_kind kind, uint64_t now)
{
    for (size_t index = 0; index < outbox->slot_count; index++) {
        uint64_t state = atomic_load_explicit(&outbox->states[index], memory_order_relaxed);
        /* Pairs with the recorder's store of SLOT_FREE. */
        if (state != SLOT_FREE || !atomic_compare_exchange_strong(&outbox->states[index], &state, now))
            continue;
        *ticket = (struct outbox_ticket){index, now};
        struct message *message = sample_ring_slot(outbox, index);
        message->kind = kind;
        message->size = 0;
        message->stamp = now;
        message->image = image;
        return message;
    }
    return NULL;
}

/* Pairs with the recorder's load of SLOT_FULL. It fails if the recorder gave us up for dead. */
void outbox_publish(struct outbox_ticket ticket)
{
    atomic_compare_exchange_strong(&outbox->states[ticket.index], &ticket.stamp, SLOT_FULL);
}

void outbox_count_drops(enum sample_drop kind, uint64_t count)
{
    /* A thread with no timer still has perf's samples. */
    if (kind != DROP_THREAD || !outbox->perf_period)
        atomic_fetch_add_explicit(&outbox->dropped[kind], count, memory_order_relaxed);
}
