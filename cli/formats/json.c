/* Pairs each value with its key. */
#include "cli/formats/json.h"

#include "cli/terminal.h"

#include <inttypes.h>
#include <string.h>

static void print(void *out, const char *text, size_t size)
{
    fwrite_unlocked(text, 1, size, out);
}

yajl_gen json_open(FILE *out)
{
    yajl_gen json = must_have(yajl_gen_alloc(NULL));
    yajl_gen_config(json, yajl_gen_print_callback, print, out);
    return json;
}

void json_close(yajl_gen json)
{
    yajl_gen_free(json);
}

static yajl_gen put_text(yajl_gen json, const char *text)
{
    if (text)
        yajl_gen_string(json, (const unsigned char *)text, strlen(text));
    return json;
}

void json_begin_object(yajl_gen json, const char *key)
{
    yajl_gen_map_open(put_text(json, key));
}

void json_begin_array(yajl_gen json, const char *key)
{
    yajl_gen_array_open(put_text(json, key));
}

void json_end_object(yajl_gen json)
{
    yajl_gen_map_close(json);
}

void json_end_array(yajl_gen json)
{
    yajl_gen_array_close(json);
}

void json_text(yajl_gen json, const char *key, const char *text)
{
    put_text(put_text(json, key), text);
}

void json_integer(yajl_gen json, const char *key, int64_t number)
{
    yajl_gen_integer(put_text(json, key), number);
}

void json_boolean(yajl_gen json, const char *key, bool truth)
{
    yajl_gen_bool(put_text(json, key), truth);
}

void json_null(yajl_gen json, const char *key)
{
    yajl_gen_null(put_text(json, key));
}

void json_empty_array(yajl_gen json, const char *key)
{
    json_begin_array(json, key);
    json_end_array(json);
}

void json_milliseconds(yajl_gen json, const char *key, uint64_t nanoseconds)
{
    char digits[32];
    int size = snprintf(digits, sizeof digits, "%" PRIu64 ".%06" PRIu64, nanoseconds / MILLISECOND,
                        nanoseconds % MILLISECOND);
    while (digits[size - 1] == '0')
        size--;
    yajl_gen_number(put_text(json, key), digits, size - (digits[size - 1] == '.'));
}
