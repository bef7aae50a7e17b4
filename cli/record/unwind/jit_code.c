/* Reads a dump's new records, applies them in order of time, and derives rules on demand. */
#include "cli/record/unwind/jit_code.h"

#include "cli/terminal.h"
#include "ehframe.h"
#include "function.h"
#include "jitdump.h"
#include "rangemap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Samples are unwound long enough after they were taken that this is no delay. */
#define READ_INTERVAL (50 * MILLISECOND)
enum { READ_SIZE = 64 << 10, LARGEST_RECORD = 256 << 20, NO_LOAD = UINT32_MAX };

struct load {
    uint64_t index, address, file_offset; /* the offset is that of the code */
    uint32_t size;
    uint32_t entry;          /* the load with its function's first part, or NO_LOAD if that is unknown */
    struct cfi_table *table; /* once derived */
};

struct placement {
    uint64_t stamp, address;
    uint32_t load;
};

struct jit_code {
    char *path;
    struct jitdump_header header;
    uint64_t read_offset, read_stamp;
    struct loads VEC(struct load) loads;
    struct placements VEC(struct placement) placements;
    size_t applied;             /* the placements from here on wait, in order of time */
    struct rangemap by_address; /* to the index of a placement */
};

struct jit_code *jit_code_open(const char *folder, uint32_t pid)
{
    struct jit_code *code = must_have(mem_zalloc(sizeof *code));
    code->path = format_text("%s/jit-%u.dump", folder, pid);
    return code;
}

void jit_code_close(struct jit_code *code)
{
    if (!code)
        return;
    vec_each (load, &code->loads) {
        if (load->table)
            mem_free((void *)load->table->memory.bytes);
        mem_free(load->table);
    }
    vec_free(&code->loads);
    vec_free(&code->placements);
    rangemap_free(&code->by_address);
    free(code->path);
    mem_free(code);
}

static void take_load(struct jit_code *code, const struct jitdump_record *record, uint64_t file_offset)
{
    uint32_t id = code->loads.count, entry = NO_LOAD;
    enum jitdump_role role = jitdump_role(&code->header, record->load.index);
    if (role == JITDUMP_ENTRY)
        entry = id;
    else if (role == JITDUMP_PART && id)
        entry = code->loads.items[id - 1].entry;
    struct code bytes = record->load.code;
    must(vec_push(&code->loads,
                  (struct load){record->load.index, bytes.address, file_offset, bytes.size, entry, NULL}));
    must(vec_push(&code->placements, (struct placement){record->stamp, bytes.address, id}));
}

/* Indexes rise through our dumps. In another's, a move may go unnoticed, and stacks end there. */
static void take_move(struct jit_code *code, const struct jitdump_record *record)
{
    const struct load *load = code->loads.count
                                  ? bsearch(&record->move.index, code->loads.items, code->loads.count,
                                            sizeof *load, compare_leading_u64)
                                  : NULL;
    if (load && record->move.from != record->move.to)
        must(vec_push(&code->placements,
                      (struct placement){record->stamp, record->move.to, load - code->loads.items}));
}

/* Returns how many bytes it took. It stops before a CODE_CLOSE, which later records would replace. */
static size_t take_records(struct jit_code *code, const uint8_t *bytes, size_t size)
{
    long step = code->read_offset ? 0 : jitdump_read_header(bytes, size, &code->header);
    if (!code->read_offset && step <= 0)
        return 0;
    size_t at = step;
    struct jitdump_record record;
    for (; (step = jitdump_read_record(bytes + at, size - at, &record)) > 0; at += step) {
        if (record.kind == JITDUMP_CLOSE && at + step == size)
            break;
        if (record.kind == JITDUMP_LOAD)
            take_load(code, &record, code->read_offset + (record.load.code.bytes - bytes));
        else if (record.kind == JITDUMP_MOVE)
            take_move(code, &record);
    }
    return at;
}

static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    return a->stamp != b->stamp ? compare_leading_u64(a, b) : (a->load > b->load) - (a->load < b->load);
}

static void read_news(struct jit_code *code)
{
    static struct bytes buffer;
    int descriptor = open(code->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    size_t before = code->placements.count;
    for (size_t wanted = READ_SIZE; wanted <= LARGEST_RECORD;) {
        must(vec_reserve(&buffer, wanted));
        ssize_t got = pread(descriptor, buffer.items, wanted, (off_t)code->read_offset);
        size_t taken = got > 0 ? take_records(code, buffer.items, got) : 0;
        code->read_offset += taken;
        if (got < (ssize_t)wanted)
            break;
        if (!taken)
            wanted *= 2;
    }
    close(descriptor);
    if (code->placements.count > before)
        qsort(code->placements.items + code->applied, code->placements.count - code->applied,
              sizeof(struct placement), compare_placements);
}

void jit_code_advance(struct jit_code *code, uint64_t stamp)
{
    if (stamp >= code->read_stamp + READ_INTERVAL) {
        code->read_stamp = stamp;
        read_news(code);
    }
    for (; code->applied < code->placements.count; code->applied++) {
        struct placement placement = code->placements.items[code->applied];
        struct range range = {placement.address, placement.address + code->loads.items[placement.load].size};
        if (placement.stamp > stamp)
            break;
        if (range.start < range.end)
            must(rangemap_assign(&code->by_address,
                                 (struct range_entry){.range = range, .number = code->applied}));
    }
}

struct parts VEC(struct code);

static bool read_body(const struct jit_code *code, uint32_t entry, struct parts *parts)
{
    int descriptor = open(code->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool whole = descriptor >= 0;
    for (size_t id = entry; whole && id < code->loads.count && code->loads.items[id].entry == entry; id++) {
        const struct load *load = &code->loads.items[id];
        uint8_t *bytes = must_have(mem_alloc(load->size));
        must(vec_push(parts, (struct code){load->address, bytes, load->size}));
        whole = pread(descriptor, bytes, load->size, (off_t)load->file_offset) == (ssize_t)load->size;
    }
    if (descriptor >= 0)
        close(descriptor);
    return whole;
}

static void derive_table(const struct jit_code *code, uint32_t id, struct cfi_table *table)
{
    static struct decoder *decoder;
    if (!decoder)
        decoder = decoder_open(code->header.machine);
    const struct load *load = &code->loads.items[id];
    struct parts parts = {0};
    struct bytes rules = {0}, tables = {0};
    if (decoder && load->entry != NO_LOAD && read_body(code, load->entry, &parts) &&
        function_unwind(decoder, (struct body){parts.items, parts.count}, id - load->entry, &rules) >
            FRAME_UNKNOWN) {
        long header_size = ehframe_put(&tables, code->header.machine, load->size,
                                       (struct frame_rules){rules.items, rules.count}, 0);
        must((int)header_size);
        table->memory = (struct code){ehframe_offset(load->size), tables.items, tables.count};
        table->header = code_range(table->memory).end - header_size;
    }
    vec_each (part, &parts)
        mem_free((void *)part->bytes);
    vec_free(&parts);
    vec_free(&rules);
}

struct cfi_table *jit_code_table(struct jit_code *code, uint64_t pc, uint64_t *address)
{
    const struct range_entry *found = rangemap_at(&code->by_address, pc);
    if (!found)
        return NULL;
    struct placement placement = code->placements.items[found->number];
    struct load *load = &code->loads.items[placement.load];
    if (!load->table) {
        load->table = must_have(mem_zalloc(sizeof *load->table));
        derive_table(code, placement.load, load->table);
    }
    *address = pc - placement.address;
    return load->table;
}
