/* Writes large JSON documents as a stream, through YAJL. A `key` is NULL inside an array and at the top. */
#pragma once

#include "basics.h"

#include <stdio.h>
#include <yajl/yajl_gen.h>

yajl_gen json_open(FILE *out);
void json_close(yajl_gen json);

void json_begin_object(yajl_gen json, const char *key);
void json_begin_array(yajl_gen json, const char *key);
void json_end_object(yajl_gen json);
void json_end_array(yajl_gen json);

void json_text(yajl_gen json, const char *key, const char *text);
void json_integer(yajl_gen json, const char *key, int64_t number);
void json_boolean(yajl_gen json, const char *key, bool truth);
void json_null(yajl_gen json, const char *key);
void json_empty_array(yajl_gen json, const char *key);

/* Exactly, with no more digits than it takes. */
void json_milliseconds(yajl_gen json, const char *key, uint64_t nanoseconds);
