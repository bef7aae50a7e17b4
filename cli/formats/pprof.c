/* Encodes the few protocol buffer messages that a CPU profile needs. A function is its own location, and an
 * origin is a mapping. */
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
enum { ANY_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, FUNCTION_NAME = 2 };

struct encoder {
    const struct profile *profile;
    struct intern strings, origins;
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

static void put_sample(struct encoder *encoder, const struct path *path)
{
    const struct profile *profile = encoder->profile;
    for (size_t i = 0; i < path->stack.depth; i++)
        put_varint(&encoder->inner, path->stack.functions[i] + 1);
    put_message(&encoder->middle, SAMPLE_LOCATIONS, &encoder->inner);
    put_varint(&encoder->inner, path->amount.samples);
    put_varint(&encoder->inner, path->amount.weight);
    put_message(&encoder->middle, SAMPLE_VALUES, &encoder->inner);
    uint32_t process = profile->threads.items[path->thread].process;
    put_label(encoder, "process", LABEL_TEXT,
              intern_text(&encoder->strings, profile_process_name(profile, process)));
    put_label(encoder, "thread", LABEL_TEXT,
              intern_text(&encoder->strings, profile_thread_name(profile, path->thread)));
    put_label(encoder, "pid", LABEL_NUMBER, profile->processes.items[process].pid);
    put_message(&encoder->top, PROFILE_SAMPLE, &encoder->middle);
}

static uint32_t mapping_of(struct encoder *encoder, const char *origin)
{
    uint32_t known = intern_count(&encoder->origins), index = intern_text(&encoder->origins, origin);
    if (index == known) {
        put_number(&encoder->middle, ANY_ID, index + 1);
        put_string(encoder, &encoder->middle, MAPPING_FILE, origin);
        put_number(&encoder->middle, MAPPING_HAS_FUNCTIONS, true);
        put_message(&encoder->top, PROFILE_MAPPING, &encoder->middle);
    }
    return index + 1;
}

/* With no system name, pprof leaves the name as it is, instead of cutting out what is in brackets. */
static void put_function(struct encoder *encoder, uint32_t id)
{
    const struct function *function = profile_function(encoder->profile, id);
    uint32_t mapping = mapping_of(encoder, function->origin);
    put_number(&encoder->middle, ANY_ID, id + 1);
    put_string(encoder, &encoder->middle, FUNCTION_NAME, function->name);
    put_message(&encoder->top, PROFILE_FUNCTION, &encoder->middle);

    put_number(&encoder->middle, ANY_ID, id + 1);
    put_number(&encoder->middle, LOCATION_MAPPING, mapping);
    put_number(&encoder->inner, LINE_FUNCTION, id + 1);
    put_message(&encoder->middle, LOCATION_LINE, &encoder->inner);
    put_message(&encoder->top, PROFILE_LOCATION, &encoder->middle);
}

/* Outer frames come first, as pprof takes the first mapping for the program's. */
static void put_samples(struct encoder *encoder, const struct paths *paths)
{
    bool *written = zeroed(profile_function_count(encoder->profile), sizeof *written);
    vec_each (path, paths) {
        for (size_t i = path->stack.depth; i--;) {
            uint32_t id = path->stack.functions[i];
            if (!written[id])
                put_function(encoder, id);
            written[id] = true;
        }
        put_sample(encoder, path);
    }
    free(written);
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

void pprof_write(FILE *out, const struct profile *profile, const struct paths *paths)
{
    struct encoder encoder = {.profile = profile};
    intern_text(&encoder.strings, "");
    put_type(&encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_type(&encoder, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    put_type(&encoder, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_number(&encoder.top, PROFILE_PERIOD, profile->weight / MAX(profile->samples.count, 1));
    put_number(&encoder.top, PROFILE_TIME, profile->recording.date);
    put_number(&encoder.top, PROFILE_DURATION, profile->duration);
    put_string(&encoder, &encoder.top, PROFILE_COMMENT, profile->recording.command);
    put_samples(&encoder, paths);
    for (uint32_t id = 0; id < intern_count(&encoder.strings); id++) {
        size_t size;
        const void *text = intern_key(&encoder.strings, id, &size);
        put_bytes(&encoder.top, PROFILE_STRING, text, size);
    }
    write_gzipped(out, &encoder.top);
    intern_free(&encoder.strings);
    intern_free(&encoder.origins);
    vec_free(&encoder.top);
    vec_free(&encoder.middle);
    vec_free(&encoder.inner);
}
