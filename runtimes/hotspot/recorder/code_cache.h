/* HotSpot's code cache: the blob at an address, and the methods that are inlined there. */
#pragma once

#include "rangemap.h"
#include "runtimes/hotspot/recorder/methods.h"

enum jvm_blob_kind { JVM_STUB, JVM_COMPILED_METHOD, JVM_NATIVE_WRAPPER };

struct jvm_blob {
    enum jvm_blob_kind kind;
    struct range code;
    uint64_t frame_size; /* in bytes, with the return address; 0 in stubs that state none */

    /* Of a method. */
    struct jvm_method *method; /* NULL if it cannot be read */
    uint64_t compile_id;
    const char *tier;
    uint64_t entry;       /* where the frame is built, after the check of the receiver's class */
    uint64_t stubs;       /* where its own code ends, and the handlers start */
    uint64_t original_pc; /* the offset in a deoptimized frame of its true return address */

    /* code_cache.c's own. */
    uint64_t address, identity, checked;
    uint64_t metadata, scopes;
    struct range pc_table;
    struct bytes pcs;
    struct hashmap chains; /* by the offset of the innermost scope */
};

/* The methods that are active at one place in compiled code, innermost first. */
struct jvm_chain {
    size_t count;
    struct jvm_position {
        struct jvm_method *method;
        uint32_t line;
    } positions[];
};

struct jvm_heap {
    struct range memory;
    uint64_t segment_map, segment_bits;
};

struct jvm_code_cache {
    struct jvm_methods *methods;
    struct jvm_heaps VEC(struct jvm_heap) heaps;
    struct rangemap blobs;
    enum jvm_encoding encoding;
};

/* Returns false if the JVM has no code cache yet. */
bool jvm_code_cache_open(struct jvm_code_cache *cache, struct jvm_methods *methods);
void jvm_code_cache_free(struct jvm_code_cache *cache);

bool jvm_code_cache_holds(const struct jvm_code_cache *cache, uint64_t address);

/* The blob whose code held `address` at some time since the sample, or NULL. Valid until the next call with
 * other times. */
struct jvm_blob *jvm_code_cache_find(struct jvm_code_cache *cache, uint64_t address, struct jvm_times times);

/* For the instruction that `address` lies in. NULL if the compiler has said nothing of it. */
const struct jvm_chain *jvm_code_cache_chain(struct jvm_code_cache *cache, struct jvm_blob *blob,
                                             uint64_t address, struct jvm_times times);
