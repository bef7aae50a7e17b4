/* Plays a file of calls to the tracker. It prints a line for each function found (stamp, start, size,
 * whether it is a further part, name), or with --bench how fast that went, beside Capstone alone. */
#include "capstone_compat.h"
#include "rangemap.h"
#include "tests/scanner/corpus/calls.h"
#include "tracker.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct replay {
    unsigned machine;
    struct decoder *decoder;
    struct bytes names;
    struct rangemap owners; /* to offsets in `names` */
    struct bytes code;      /* all that was found, for Capstone */
};

static void must(int error)
{
    if (error < 0)
        errx(1, "%s", strerror(-error));
}

static void describe(struct replay *replay, const struct found *found)
{
    static const struct surroundings nothing;
    uint64_t fingerprint;
    must(function_describe(replay->decoder, found->body, &nothing, NULL, &fingerprint, &replay->names));
}

static void print_found(void *context, const struct found *found)
{
    struct replay *replay = context;
    const struct range_entry *owner = found->part_of ? rangemap_at(&replay->owners, found->part_of) : NULL;
    size_t name = owner ? owner->number : replay->names.count;
    if (!owner) {
        describe(replay, found);
        if (found->tag) /* the library numbers twins instead */
            must(bytes_printf(&replay->names, " #%04x", (unsigned)(found->tag & 0xffff)));
        must(vec_push(&replay->names, 0));
    }
    for (const struct code *part = found->body.parts; part < found->body.parts + found->body.count; part++) {
        printf("%" PRIu64 " %" PRIx64 " %zx %d %s\n", found->stamp, part->address, part->size,
               found->part_of || part > found->body.parts, replay->names.items + name);
        must(rangemap_assign(&replay->owners, (struct range_entry){code_range(*part), .number = name}));
    }
}

static void name_found(void *context, const struct found *found)
{
    struct replay *replay = context;
    replay->names.count = 0;
    if (!found->part_of)
        describe(replay, found);
}

static void keep_found(void *context, const struct found *found)
{
    struct replay *replay = context;
    for (size_t i = 0; i < found->body.count; i++)
        must(vec_append(&replay->code, found->body.parts[i].bytes, found->body.parts[i].size));
}

static void play(const struct bytes *calls, struct replay *replay,
                 void (*found)(void *, const struct found *))
{
    replay->decoder = decoder_open(replay->machine);
    struct tracker *tracker = tracker_open(replay->decoder, (struct tracker_sink){replay, .found = found});
    must(tracker ? 0 : -ENOMEM);
    struct call call = {0};
    for (size_t at = 0; calls->count - at >= sizeof call;) {
        memcpy(&call, calls->items + at, sizeof call);
        at += sizeof call;
        struct range range = {call.start, call.end};
        if (call.kind == CALL_FEED) {
            if (range_size(range) > calls->count - at)
                break; /* the process was killed */
            must(tracker_feed(tracker, (struct code){call.start, calls->items + at, range_size(range)},
                              call.stamp));
            at += range_size(range);
        } else if (call.kind == CALL_FORGET) {
            tracker_forget(tracker, range);
        } else if (call.kind == CALL_SYMBOL) {
            tracker_note_symbol(tracker, range);
        } else if (call.kind != CALL_OPEN) {
            tracker_settle(tracker, call.stamp, call.kind == CALL_LAST_SETTLE);
        }
    }
    tracker_settle(tracker, call.stamp, true);
    tracker_close(tracker);
    decoder_close(replay->decoder);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_capstone(unsigned machine, const struct bytes *code)
{
    csh handle;
    if (machine == EM_AARCH64 ? cs_open(CS_ARCH_AARCH64, CS_MODE_ARM, &handle)
                              : cs_open(CS_ARCH_X86, CS_MODE_64, &handle))
        errx(1, "Capstone lacks this instruction set");
    cs_insn *insn = cs_malloc(handle);
    const uint8_t *bytes = code->items;
    size_t size = code->count;
    uint64_t address = 0;
    double start = cpu_seconds();
    while (size)
        if (!cs_disasm_iter(handle, &bytes, &size, &address, insn))
            bytes++, size--;
    double seconds = cpu_seconds() - start;
    cs_free(insn, 1);
    cs_close(&handle);
    return seconds;
}

/* Prints the megabytes of functions, and the best seconds of the scanner and of Capstone. */
static void bench(const struct bytes *calls, struct replay *replay)
{
    enum { ROUNDS = 5 };
    double scanner = 1e9, capstone = 1e9;
    play(calls, replay, keep_found);
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_seconds();
        play(calls, replay, name_found);
        double seconds = cpu_seconds() - start;
        scanner = MIN(scanner, seconds);
        seconds = time_capstone(replay->machine, &replay->code);
        capstone = MIN(capstone, seconds);
    }
    printf("%f %f %f\n", (double)replay->code.count / 1e6, scanner, capstone);
}

static struct bytes read_file(const char *path)
{
    struct bytes all = {0};
    FILE *file = fopen(path, "rb");
    while (file && !feof(file) && !ferror(file)) {
        must(vec_reserve(&all, 1 << 20));
        all.count += fread(all.items + all.count, 1, 1 << 20, file);
    }
    if (!file || ferror(file))
        err(1, "%s", path);
    fclose(file);
    return all;
}

int main(int argc, char **argv)
{
    bool benches = argc == 3 && !strcmp(argv[1], "--bench");
    if (argc != 2 && !benches)
        errx(2, "usage: replay [--bench] CALLS");
    struct bytes calls = read_file(argv[argc - 1]);
    struct call first = {0};
    if (calls.count >= sizeof first)
        memcpy(&first, calls.items, sizeof first);
    if (first.kind != CALL_OPEN)
        errx(1, "%s: not a file of calls", argv[argc - 1]);
    struct replay replay = {.machine = first.start};
    if (benches)
        bench(&calls, &replay);
    else
        play(&calls, &replay, print_found);
    vec_free(&calls);
    vec_free(&replay.names);
    vec_free(&replay.code);
    rangemap_free(&replay.owners);
    return 0;
}
