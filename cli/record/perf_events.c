/* Two clock events for each CPU, which need no more privilege than perf_event_paranoid 2. */
#include "cli/record/perf_events.h"

#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* The DWARF number of each register that we ask for, in the order of perf's numbers. */
#if defined(__x86_64__)
#define REGISTER_MASK 0xff01ff
static const uint8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define DWARF_NUMBER(index) dwarf_numbers[index]
#else
#define REGISTER_MASK ((UINT64_C(1) << REGISTER_COUNT) - 1)
#define DWARF_NUMBER(index) (index)
#endif

/* Each sample takes the whole of its stack's room, so the stack shrinks with a buffer that must. */
enum { SAMPLES_IN_BUFFER = 16, LARGEST_STACK = 63 << 10 };

struct perf_user_state {
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_room;
    uint8_t stack[]; /* then how much of it was filled */
};

static struct perf_event_attr sampling(uint64_t period, size_t buffer_size, bool has_count, bool is_slow)
{
    return (struct perf_event_attr){
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = is_slow ? period * SLOW_PERIODS : period,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | (has_count ? PERF_SAMPLE_READ : 0),
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = MIN(buffer_size / SAMPLES_IN_BUFFER, LARGEST_STACK),
        .enable_on_exec = 1,
        .inherit = 1,
        .mmap = is_slow,
        .mmap2 = is_slow,
        .comm = is_slow,
        .comm_exec = is_slow,
        .task = is_slow,
        .sample_id_all = 1,
    };
}

static int try_sampling(bool has_count)
{
    int descriptor = perf_open_event(sampling(MILLISECOND, 0, has_count, false), 0, -1);
    if (descriptor < 0)
        return descriptor;
    int error = ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0) ? -errno : 0; /* a filter may deny only that */
    close(descriptor);
    return error;
}

int perf_events_try(void)
{
    return try_sampling(false);
}

/* At a switch between a thread and its parent the kernel swaps their events, so a child that ends takes along
 * the time that its parent has run up. It does not if samples hold the count, which Linux 6.12 allows; nor
 * for a parent with an event that its children do not inherit. */
int perf_events_open(struct perf_events *events, const struct perf_buffers *buffers, pid_t command,
                     uint64_t period)
{
    events->has_count = try_sampling(true) == 0;
    vec_each (buffer, &buffers->list)
        for (int is_slow = 0; is_slow <= 1; is_slow++) {
            int event = perf_open_event(sampling(period, buffers->size, events->has_count, is_slow), command,
                                        buffer->cpu);
            if (event < 0)
                return event;
            must(vec_push(is_slow ? &events->others : &events->main, event));
            int error = perf_buffer_connect(buffer, event);
            if (error)
                return error;
        }
    struct perf_event_attr idle = {.config = PERF_COUNT_SW_DUMMY};
    int uninherited = events->has_count ? -1 : perf_open_event(idle, command, -1);
    if (uninherited >= 0)
        must(vec_push(&events->others, uninherited));
    return 0;
}

/* No thread there samples itself, so one event does all. */
int perf_events_attach(struct perf_events *events, const struct perf_buffers *buffers, pid_t thread,
                       uint64_t period)
{
    if (!events->main.count)
        events->has_count = try_sampling(true) == 0;
    struct perf_event_attr attributes = sampling(period, buffers->size, events->has_count, true);
    attributes.sample_period = period;
    attributes.enable_on_exec = 0;
    vec_each (buffer, &buffers->list) {
        int event = perf_open_event(attributes, thread, buffer->cpu);
        if (event < 0)
            return event;
        must(vec_push(&events->main, event));
        int error = perf_buffer_connect(buffer, event);
        if (error || ioctl(event, PERF_EVENT_IOC_ENABLE, 0))
            return error ?: -errno;
    }
    return 0;
}

void perf_events_pause(const struct perf_events *events, bool paused)
{
    vec_each (event, &events->main)
        ioctl(*event, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

void perf_events_close(struct perf_events *events)
{
    vec_each (event, &events->main)
        close(*event);
    vec_each (event, &events->others)
        close(*event);
    vec_free(&events->main);
    vec_free(&events->others);
}

struct code perf_sample_state(const struct perf_events *events, const struct perf_sample *sample,
                              uint64_t *registers, bool *has_top)
{
    const struct perf_user_state *state = (const struct perf_user_state *)(sample->rest + events->has_count);
    struct code stack = {0};
    if (state->abi == PERF_SAMPLE_REGS_ABI_64 && state->stack_room) {
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            registers[DWARF_NUMBER(i)] = state->registers[i];
        stack = (struct code){registers[REGISTER_SP], state->stack,
                              *(const uint64_t *)(state->stack + state->stack_room)};
        *has_top = stack.size < state->stack_room;
    }
    registers[REGISTER_PC] = sample->ip;
    return stack;
}
