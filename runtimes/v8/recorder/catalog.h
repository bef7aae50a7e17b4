/* What the host has said about V8's code, as of the sample at hand. Messages are kept as they came. */
#pragma once

#include "hashmap.h"
#include "name.h"
#include "rangemap.h"
#include "runtimes/v8/code_name.h"
#include "runtimes/v8/notes.h"
#include "runtimes/v8/recorder/classes.h"

/* From `offset` on, up to the next. */
struct v8_place {
    int64_t offset;
    uint64_t value;
};

struct v8_places VEC(struct v8_place);

struct recorded_process;

struct v8_call {
    uint64_t position;
    struct v8_record *callee; /* or NULL */
};

/* A script, a function's bytecode, or machine code. Records refer to each other, and are counted. */
struct v8_record {
    size_t references;
    enum v8_message_kind kind;
    union {
        struct v8_script_message script;
        struct v8_bytecode_message bytecode;
        struct v8_code_message code;
    };
    struct text name;
    struct code table, bytes;

    struct v8_record *owner;                   /* bytecode's script, or machine code's bytecode; or NULL */
    struct v8_calls VEC(struct v8_call) calls; /* by inlining id */

    /* Made when a sample first shows it. */
    bool is_decoded;
    bool has_places;
    struct v8_places places;
    bool has_classes;
    struct js_classes classes; /* of a script */
    enum v8_tier tier;
    uint32_t function;               /* the recording's number */
    struct recorded_process *holder; /* of that, unless it is the owner's */

    uint8_t message[];
};

#define V8_BUILTIN_PREFIX "Builtins_"

enum v8_builtin_kind { V8_ANY_BUILTIN, V8_BYTECODE_HANDLER, V8_INTERPRETER_ENTRY };

struct v8_builtin {
    enum v8_builtin_kind kind;
    /* Made when a sample first shows it. */
    bool is_decoded;
    uint32_t function, linked;
    struct bytes code; /* only if it has `linked` */
    char name[];       /* as V8's symbol for it */
};

struct v8_catalog {
    struct hashmap partial;  /* to struct bytes, by isolate */
    struct hashmap scripts;  /* by slot */
    struct rangemap records; /* from a tagged BytecodeArray or the start of machine code, to the end */
    struct rangemap builtins;
    bool has_handlers;               /* among the builtins that were listed */
    struct hashmap builtins_by_name; /* by hash: each isolate may have a copy of their code */
};

void v8_catalog_take(struct v8_catalog *catalog, const uint8_t *note, size_t size);
/* Drops the bytecode and the code that overlap `range`. */
void v8_catalog_forget(struct v8_catalog *catalog, struct range range);
void v8_catalog_free(struct v8_catalog *catalog);

/* `name` is its symbol's, without the prefix. Returns its entry, or NULL. */
struct range_entry *v8_catalog_add_builtin(struct v8_catalog *catalog, struct range range, struct text name);

/* The bytecode that the tagged word `object` is, or NULL. */
struct v8_record *v8_catalog_bytecode(const struct v8_catalog *catalog, uint64_t object);
