/* Chooses a sampler, and does what all have in common. */
#include "cli/record/source.h"

#include "cli/terminal.h"

#define DRAIN_INTERVAL (100 * MILLISECOND)

static struct source *try_kind(const struct source_kind *kind, uint64_t period)
{
    errno = -kind->check();
    return errno ? NULL : kind->open(period);
}

struct source *source_open_kind(const struct source_kind *kind, uint64_t period)
{
    struct source *source = try_kind(kind, period);
    if (!source && errno == ENOBUFS)
        say("cannot sample through perf: no more memory may be locked (ulimit -l)%s",
            kind == &perf_source ? ". Try --sampler builtin" : "");
    else if (!source)
        say("the %s sampler cannot work here: %s. 'jitspy doctor' says what would", kind->name,
            strerror(errno));
    return source;
}

struct source *source_open(enum sampler sampler, uint64_t period)
{
    /* It would be that of a recording around this one. */
    unsetenv(SAMPLE_RING_VARIABLE);
    struct source *source = sampler == SAMPLER_AUTO ? try_kind(&perf_source, period) : NULL;
    return source ?: source_open_kind(sampler == SAMPLER_PERF ? &perf_source : &builtin_source, period);
}

bool source_attach(struct source *source, pid_t command, struct range window)
{
    source->window = window;
    if (source->inbox) {
        inbox_ring(source->inbox)->from = window.start;
        inbox_ring(source->inbox)->until = window.end;
    }
    int error = source->kind->attach ? source->kind->attach(source, command) : 0;
    if (error)
        say("cannot sample through %s: %s%s", source->kind->name, strerror(-error),
            source->kind == &perf_source ? ". Try --sampler builtin"
            : error == -EMFILE           ? ". It takes one for each thread and CPU: raise ulimit -Hn"
                                         : "");
    return !error;
}

uint64_t source_interval(const struct source *source)
{
    return source->inbox ? MAX(inbox_interval(source->inbox), MILLISECOND) : DRAIN_INTERVAL;
}

uint64_t source_drain(struct source *source, struct collector *collector)
{
    uint64_t now = monotonic_now();
    if (source->kind->drain)
        source->kind->drain(source, collector);
    if (source->inbox)
        inbox_drain(source->inbox, collector);
    poller_drain(source->poller, collector);
    return now;
}

struct source_losses source_close(struct source *source)
{
    struct inbox *inbox = source->inbox;
    poller_close(source->poller);
    uint64_t period = source->period, samples = source->kind->close(source);
    /* The kernel books all the time of a process that met no tick as user time. */
    uint64_t before_ticks = inbox ? inbox_ring(inbox)->threads * tick_period() : 0;
    samples += inbox ? inbox_close(inbox) : 0;
    return (struct source_losses){samples, samples * period + before_ticks};
}
