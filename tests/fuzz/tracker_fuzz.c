/* Arbitrary feeds, scans, symbols and unmappings, against a model of the memory. Each operation is
 * five bytes: its kind, an offset and a size. The bytes of a write follow it. */
#include "tracker.h"

#include <elf.h>
#include <stdlib.h>

#define BASE UINT64_C(0x7f0000000000)
enum { SIZE = 4 * TRACKER_PAGE, OPERATION = 5 };
enum kind { WRITE, WRITE_AND_SCAN, WRITE_PART, FILL, SCAN, WAIT, SYMBOL, FORGET, KINDS };

struct model {
    struct decoder *decoder;
    struct tracker *tracker;
    uint64_t now;
    uint8_t memory[SIZE];
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_found(void *context, const struct found *found)
{
    struct model *model = context;
    static uint8_t shadow[2 * SIZE];
    require(found->body.count && found->stamp <= model->now);
    for (const struct code *part = found->body.parts; part < found->body.parts + found->body.count; part++) {
        /* An instruction may end in zeros that were never fed. */
        require(part->size && part->address >= BASE && code_range(*part).end <= BASE + sizeof shadow);
        tracker_read(model->tracker, code_range(*part), shadow);
        require(!memcmp(shadow, part->bytes, part->size));
    }
    function_fingerprint(model->decoder, found->body);
}

static void feed(struct model *model, size_t start, size_t end)
{
    struct code snapshot = {BASE + start, model->memory + start, end - start};
    require(tracker_feed(model->tracker, snapshot, model->now) >= 0);
}

static void scan(struct model *model, uint64_t pause)
{
    for (size_t page = 0; page < SIZE; page += TRACKER_PAGE)
        feed(model, page, page + TRACKER_PAGE);
    model->now += pause;
    uint64_t next = tracker_settle(model->tracker, model->now, false);
    require(next == NEVER || (next > model->now && next <= model->now + TRACKER_TIMEOUT));
}

static void apply(struct model *model, enum kind kind, size_t start, size_t size, const uint8_t *bytes)
{
    struct range range = {BASE + start, BASE + start + size};
    if (kind <= WRITE_PART)
        memcpy(model->memory + start, bytes, size);
    if (kind == WRITE_PART)
        feed(model, start, start + size);
    else if (kind == FILL || kind == FORGET)
        memset(model->memory + start, kind == FILL ? 0xcc : 0, size);
    if (kind == WRITE_AND_SCAN || kind == SCAN || kind == WAIT)
        scan(model, kind == WAIT ? TRACKER_TIMEOUT : MILLISECOND);
    if (kind == SYMBOL) {
        feed(model, start, start + size);
        require(tracker_note_symbol(model->tracker, range) <= model->now);
    } else if (kind == FORGET) {
        tracker_forget(model->tracker, range);
        require(!tracker_has_code(model->tracker, range));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned machines[] = {EM_X86_64, EM_X86_64, EM_AARCH64, EM_NONE};
    static struct decoder *decoders[COUNT_OF(machines)];
    static struct model model;
    size_t machine = size ? data[0] / KINDS % COUNT_OF(machines) : 0;
    if (!decoders[machine])
        decoders[machine] = decoder_open(machines[machine]);
    model = (struct model){.decoder = decoders[machine], .now = SECOND};
    model.tracker = tracker_open(model.decoder, (struct tracker_sink){&model, .found = check_found});
    for (size_t at = 0; size - at >= OPERATION;) {
        enum kind kind = data[at] % KINDS;
        size_t start = (data[at + 1] | data[at + 2] << 8) % SIZE;
        size_t length = MIN((size_t)(data[at + 3] | data[at + 4] << 8), SIZE - start);
        at += OPERATION;
        length = kind <= WRITE_PART ? MIN(length, size - at) : length;
        apply(&model, kind, start, length, data + at);
        at += kind <= WRITE_PART ? length : 0;
    }
    scan(&model, MILLISECOND);
    require(tracker_settle(model.tracker, model.now, true) == NEVER);
    tracker_close(model.tracker);
    return 0;
}
