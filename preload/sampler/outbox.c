/* The writer's side of the sample ring. */
#include "outbox.h"

#include "os/log.h"
#include "os/sys.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>

struct sample_ring *outbox;
static struct message_image image;

static uint64_t take_number(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (**text - '0');
    *text += **text == ':';
    return number;
}

bool outbox_attach(const char *address)
{
    uint64_t segment = take_number(&address), cookie = take_number(&address);
#ifdef SAMPLER_UNSUPPORTED
    long attached = -ENOSYS;
#else
    long attached = sys(SYS_shmat, segment, NULL, 0);
#endif
    /* No warning: a daemon may outlive its recorder, and the recorder reports time that it missed. */
    if (attached < 0 && attached > -4096) {
        log_debug("cannot attach the sampler's segment %lu: %E", segment, (int)attached);
        return false;
    }
    struct sample_ring *found = (struct sample_ring *)attached;
    if (found->cookie != cookie || found->version != SAMPLE_RING_VERSION || found->until <= sys_now()) {
        sys(SYS_shmdt, found);
        return false;
    }
    outbox = found;
    return true;
}

void outbox_begin_image(bool forked)
{
    image.parent = forked ? image.pid : 0;
    image.pid = sys(SYS_getpid);
    image.born = sys_now();
    if (!forked)
        sys(SYS_prctl, PR_GET_NAME, image.name);
}

long outbox_pid(void)
{
    return image.pid;
}

/* The lowest free slot, so that few of the ring's pages are ever touched. */
struct message *outbox_claim(struct outbox_ticket *ticket, enum message_kind kind, uint64_t now)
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
    atomic_fetch_add_explicit(&outbox->dropped[kind], count, memory_order_relaxed);
}
