/* The table of sources, and the part that passes the life of the process on to those that are on. */
#include "os/objects.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/walk/walk.h"
#include "runtimes/host.h"

#include <stdatomic.h>
#include <string.h>

/* The linker brackets the section that RUNTIME_HOST fills. */
extern const struct runtime_host *__start_jitspy_hosts[] __attribute__((visibility("hidden")));
extern const struct runtime_host *__stop_jitspy_hosts[] __attribute__((visibility("hidden")));
#define sources __start_jitspy_hosts

/* Places that make memory executable. Runtimes have one to three; beyond these, none is looked for. */
static _Atomic uint64_t generators[32];
static atomic_bool heeds_all;
atomic_bool names_takes_writes;

#define CALL_SOURCES(member, ...)                                                                            \
    for (size_t i = 0; sources + i < __stop_jitspy_hosts; i++)                                               \
        if (sources[i]->member && names_allow(settings.names, sources[i]->name))                             \
    sources[i]->member(__VA_ARGS__)

void names_set_telling(enum telling value)
{
    if (life_code_is_told())
        post_ring->telling = value;
}

bool host_has_generator_in(struct range range)
{
    for (size_t i = 0; i < COUNT_OF(generators) && generators[i]; i++)
        if (range_holds(range, generators[i]))
            return true;
    return false;
}

static bool lacks_function(const struct object *object, void *context)
{
    const char **name = context;
    if (object_function(object, *name))
        *name = NULL;
    return *name != NULL;
}

bool names_host_has(const char *function)
{
    objects_each(lacks_function, &function);
    return !function;
}

const char *names_answer(const char *name, const char *value)
{
    const char *answer = NULL;
    for (size_t i = 0; sources + i < __stop_jitspy_hosts && !answer; i++) {
        const struct runtime_host *source = sources[i];
        if ((value ? !!source->amend_variable : !!source->variable) &&
            names_allow(settings.names, source->name))
            answer = value ? source->amend_variable(name, value) : source->variable(name);
    }
    return answer;
}

void names_flipping(uint64_t caller, bool is_writable)
{
    CALL_SOURCES(flipping, caller, is_writable);
}

bool names_list_image(struct target *target, struct symbol_sink sink)
{
    bool is_done = true;
    for (size_t i = 0; sources + i < __stop_jitspy_hosts; i++)
        if (sources[i]->list_image && names_allow(settings.names, sources[i]->name))
            is_done &= sources[i]->list_image(target, sink);
    return is_done;
}

void names_look_up(const struct code_question *question)
{
    if (!host_is_recorded())
        CALL_SOURCES(look_up, question);
}

int names_open_instead(const char *prefix)
{
    int result = OPEN_AS_ASKED;
    for (size_t i = 0; sources + i < __stop_jitspy_hosts && result == OPEN_AS_ASKED; i++)
        if (sources[i]->open_instead)
            result = sources[i]->open_instead(prefix);
    return result;
}

bool names_stream_instead(const char *prefix, FILE **stream)
{
    for (size_t i = 0; sources + i < __stop_jitspy_hosts; i++)
        if (sources[i]->stream_instead && sources[i]->stream_instead(prefix, stream))
            return true;
    return false;
}

size_t names_write_instead(int descriptor, const struct iovec *pieces, int count)
{
    size_t taken = 0;
    for (size_t i = 0; sources + i < __stop_jitspy_hosts && !taken; i++)
        if (sources[i]->write_instead)
            taken = sources[i]->write_instead(descriptor, pieces, count);
    return taken;
}

static bool is_new_generator(uint64_t caller)
{
    for (size_t i = 0; i < COUNT_OF(generators); i++) {
        uint64_t known = generators[i];
        if (!known && atomic_compare_exchange_strong(&generators[i], &known, caller))
            return true;
        if (known == caller)
            return false;
    }
    return false;
}

void names_heed_every_mapping(void)
{
    heeds_all = true;
    life_heeds_reservations = host_is_recorded();
}

static bool heeds(uint64_t caller)
{
    return strcmp(settings.names, "scan") != 0 &&
           (heeds_all || (!generators[COUNT_OF(generators) - 1] &&
                          !host_has_generator_in((struct range){caller, caller + 1})));
}

static void code_mapped(uint64_t caller)
{
    if (caller && is_new_generator(caller)) {
        CALL_SOURCES(generator_seen);
        post_ring->generators_seen++;
    }
    CALL_SOURCES(code_mapped);
}

static void forked(void)
{
    walk_forked();
    CALL_SOURCES(forked);
}

const struct part names_part = {
    .load = walk_recognise, .heeds = heeds, .code_mapped = code_mapped, .forked = forked};
