/* Encodes the few protocol buffer messages that a CPU profile needs. A location is a frame with those that
 * are inlined into it, and an origin is a mapping. Ids count from 1 in the order of writing, as Parca
 * demands. */
#include "cli/formats/pprof.h"

#include "cli/terminal.h"

#include <zlib.h>

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
    ANY_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED
};
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE };

struct encoder {
    const struct profile *profile;
    enum pprof_use use;
    struct intern strings, origins, functions, locations;
    struct bytes top, middle, inner; /* the messages being built, at each depth */
};

static void put_varint(struct bytes *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        must(vec_push(out, (uint8_t)(number | 0x80)));
    must(vec_push(out, (uint8_t)number));
}

static void put_number(struct bytes *out, unsigned field, uint64_t number)
{
    put_varint(out, field << 3 | WIRE_NUMBER);
    put_varint(out, number);
}

static void put_bytes(struct bytes *out, unsigned field, const void *bytes, size_t size)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, size);
    must(vec_append(out, bytes, size));
}

/* Empties `message`. */
static void put_message(struct bytes *out, unsigned field, struct bytes *message)
{
    put_bytes(out, field, message->items, message->count);
    message->count = 0;
}

static void put_string(struct encoder *encoder, struct bytes *out, unsigned field, const char *text)
{
    put_number(out, field, intern_text(&encoder->strings, text));
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    put_string(encoder, &encoder->middle, TYPE_NAME, name);
    put_string(encoder, &encoder->middle, TYPE_UNIT, unit);
    put_message(&encoder->top, field, &encoder->middle);
}

static void put_label(struct encoder *encoder, const char *key, unsigned field, uint64_t value)
{
    put_string(encoder, &encoder->inner, LABEL_KEY, key);
    put_number(&encoder->inner, field, value);
    put_message(&encoder->middle, SAMPLE_LABEL, &encoder->inner);
}

static void put_sample(struct encoder *encoder, const struct path *path, const uint32_t *locations,
                       size_t count)
{
    const struct profile *profile = encoder->profile;
    while (count--)
        put_varint(&encoder->inner, locations[count]);
    put_message(&encoder->middle, SAMPLE_LOCATIONS, &encoder->inner);
    put_varint(&encoder->inner, path->amount.samples);
    put_varint(&encoder->inner, path->amount.weight);
    put_message(&encoder->middle, SAMPLE_VALUES, &encoder->inner);
    uint32_t process = profile->threads.items[path->thread].process;
    put_label(encoder, "process", LABEL_TEXT,
              intern_text(&encoder->strings, profile_process_name(profile, process)));
    put_label(encoder, "thread", LABEL_TEXT,
              intern_text(&encoder->strings, profile_thread_name(profile, path->thread)));
    if (encoder->use == PPROF_FOR_FILE)
        put_label(encoder, "pid", LABEL_NUMBER, profile->processes.items[process].pid);
    put_message(&encoder->top, PROFILE_SAMPLE, &encoder->middle);
}

static uint32_t mapping_id(struct encoder *encoder, const struct profile_function *function)
{
    uint32_t known = intern_count(&encoder->origins),
             index = intern_text(&encoder->origins, function->origin);
    if (index == known) {
        put_number(&encoder->middle, ANY_ID, index + 1);
        put_string(encoder, &encoder->middle, MAPPING_FILE, function->origin);
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
            put_number(&encoder->middle, field, true);
        put_message(&encoder->top, PROFILE_MAPPING, &encoder->middle);
    }
    return index + 1;
}

/* With no system name, pprof leaves the name as it is, instead of cutting out what is in brackets. */
static uint32_t function_id(struct encoder *encoder, uint32_t id)
{
    uint32_t known = intern_count(&encoder->functions),
             index = intern_add(&encoder->functions, &id, sizeof id);
    if (index == known) {
        const struct profile_function *function = profile_function(encoder->profile, id);
        put_number(&encoder->middle, ANY_ID, index + 1);
        put_string(encoder, &encoder->middle, FUNCTION_NAME, function->name);
        put_string(encoder, &encoder->middle, FUNCTION_FILE, function->file);
        put_number(&encoder->middle, FUNCTION_FIRST_LINE, function->first_line);
        put_message(&encoder->top, PROFILE_FUNCTION, &encoder->middle);
    }
    return index + 1;
}

static uint32_t location_id(struct encoder *encoder, struct call_stack inlined)
{
    const struct profile *profile = encoder->profile;
    uint32_t known = intern_count(&encoder->locations);
    uint32_t index = intern_add(&encoder->locations, inlined.frames, inlined.depth * sizeof *inlined.frames);
    if (index != known)
        return index + 1;
    uint32_t functions[PROFILE_MAX_DEPTH];
    for (size_t i = 0; i < inlined.depth; i++)
        functions[i] = function_id(encoder, stack_function(profile, inlined, i));
    uint32_t mapping =
        mapping_id(encoder, profile_function(profile, stack_function(profile, inlined, inlined.depth - 1)));
    put_number(&encoder->middle, ANY_ID, index + 1);
    put_number(&encoder->middle, LOCATION_MAPPING, mapping);
    for (size_t i = 0; i < inlined.depth; i++) {
        put_number(&encoder->inner, LINE_FUNCTION, functions[i]);
        put_number(&encoder->inner, LINE_NUMBER, profile_frame(profile, inlined.frames[i])->line);
        put_message(&encoder->middle, LOCATION_LINE, &encoder->inner);
    }
    put_message(&encoder->top, PROFILE_LOCATION, &encoder->middle);
    return index + 1;
}

/* Outer frames come first, as pprof takes the first mapping for the program's. */
static void put_path(struct encoder *encoder, const struct path *path)
{
    const uint32_t *frames = path->stack.frames;
    uint32_t locations[PROFILE_MAX_DEPTH];
    size_t count = 0;
    for (size_t end = path->stack.depth, start; end; end = start) {
        start = end - 1;
        while (start && profile_frame(encoder->profile, frames[start - 1])->execution == EXECUTION_INLINED)
            start--;
        locations[count++] = location_id(encoder, (struct call_stack){frames + start, end - start});
    }
    put_sample(encoder, path, locations, count);
}

static void write_gzipped(FILE *out, const struct bytes *plain)
{
    enum { GZIP_WINDOW = 16 + MAX_WBITS, CHUNK = 1 << 16 };
    if (plain->count > UINT32_MAX)
        fail("the profile is too large for pprof: select a part of it, or use --max-depth");
    z_stream stream = {.next_in = plain->items, .avail_in = plain->count};
    must(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                      Z_DEFAULT_STRATEGY));
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t chunk[CHUNK];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

void pprof_write(FILE *out, const struct profile *profile, const struct paths *paths, enum pprof_use use)
{
    struct encoder encoder = {.profile = profile, .use = use};
    intern_text(&encoder.strings, "");
    put_type(&encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
    const char *clock = profile->waiting ? "wall" : "cpu";
    put_type(&encoder, PROFILE_SAMPLE_TYPE, clock, "nanoseconds");
    put_type(&encoder, PROFILE_PERIOD_TYPE, clock, "nanoseconds");
    put_number(&encoder.top, PROFILE_PERIOD,
               profile->samples.count ? profile->weight / profile->samples.count
                                      : SECOND / MAX(profile->recording.frequency, 1));
    put_number(&encoder.top, PROFILE_TIME, profile->recording.date);
    put_number(&encoder.top, PROFILE_DURATION, profile->duration);
    if (use == PPROF_FOR_FILE)
        put_string(&encoder, &encoder.top, PROFILE_COMMENT, profile->recording.command);
    vec_each (path, paths)
        put_path(&encoder, path);
    for (uint32_t id = 0; id < intern_count(&encoder.strings); id++) {
        size_t size;
        const void *text = intern_key(&encoder.strings, id, &size);
        put_bytes(&encoder.top, PROFILE_STRING, text, size);
    }
    write_gzipped(out, &encoder.top);
    intern_free(&encoder.strings);
    intern_free(&encoder.origins);
    intern_free(&encoder.functions);
    intern_free(&encoder.locations);
    vec_free(&encoder.top);
    vec_free(&encoder.middle);
    vec_free(&encoder.inner);
}
