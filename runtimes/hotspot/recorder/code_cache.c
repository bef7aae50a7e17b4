#include "runtimes/hotspot/recorder/code_cache.h"

enum {
    MOST_HEAPS = 8,
    MOST_SEGMENT_BITS = 12,
    FREE_SEGMENT = 0xff, /* in a segment map; any other byte is a distance back towards the block's start */
    MOST_HOPS = 4096,
    LARGEST_BLOB_HEADER = 1024,
    LARGEST_PC_TABLE = 4 << 20,
    LONGEST_SCOPE = 15,     /* as far as we read it: three numbers */
    DEEPEST_INLINING = 128, /* method handles go beyond the usual limit of 15 */
    TOP_LEVEL = 4,
};

static void add_heap(struct jvm_code_cache *cache, uint64_t address)
{
    const struct jvm_layout *layout = cache->methods->layout;
    uint64_t memory = address + layout->heap_memory.place;
    struct jvm_heap heap = {
        {jvm_read(layout, memory, layout->space_low), jvm_read(layout, memory, layout->space_high)},
        jvm_read(layout, address + layout->heap_segment_map.place, layout->space_low),
        jvm_read(layout, address, layout->heap_segment_bits)};
    if (heap.memory.start && heap.segment_map && heap.segment_bits <= MOST_SEGMENT_BITS)
        vec_push(&cache->heaps, heap);
}

bool jvm_code_cache_open(struct jvm_code_cache *cache, struct jvm_methods *methods)
{
    const struct jvm_layout *layout = methods->layout;
    cache->methods = methods;
    if (layout->one_heap.size)
        add_heap(cache, jvm_read(layout, 0, layout->one_heap));
    uint64_t array = jvm_read(layout, 0, layout->heaps), items = jvm_read(layout, array, layout->array_data);
    uint64_t count = MIN(jvm_read(layout, array, layout->array_length), (uint64_t)MOST_HEAPS);
    for (uint64_t i = 0; i < count; i++)
        add_heap(cache, target_get(layout->target, uint64_t, items + i * sizeof items));
    return cache->heaps.count > 0;
}

static void free_blob(struct jvm_blob *blob)
{
    hashmap_each (entry, &blob->chains)
        mem_free(entry->pointer);
    hashmap_free(&blob->chains);
    vec_free(&blob->pcs);
    mem_free(blob);
}

static void forget(struct jvm_code_cache *cache, struct range range)
{
    for (struct range_entry *entry; (entry = rangemap_overlap(&cache->blobs, range));) {
        free_blob(entry->pointer);
        rangemap_remove(&cache->blobs, entry->range.start);
    }
}

void jvm_code_cache_free(struct jvm_code_cache *cache)
{
    forget(cache, ALL_ADDRESSES);
    rangemap_free(&cache->blobs);
    vec_free(&cache->heaps);
}

static const struct jvm_heap *heap_at(const struct jvm_code_cache *cache, uint64_t address)
{
    vec_each (heap, &cache->heaps)
        if (range_holds(heap->memory, address))
            return heap;
    return NULL;
}

bool jvm_code_cache_holds(const struct jvm_code_cache *cache, uint64_t address)
{
    return heap_at(cache, address) != NULL;
}

/* The blob that the segment map has at `address`, or 0. */
static uint64_t locate_blob(const struct jvm_layout *layout, const struct jvm_heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->memory.start) >> heap->segment_bits;
    for (int hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t distance;
        if (!target_read_all(layout->target, heap->segment_map + segment, &distance, sizeof distance) ||
            distance == FREE_SEGMENT || distance > segment)
            return 0;
        uint64_t block = heap->memory.start + (segment << heap->segment_bits);
        if (!distance)
            return jvm_read(layout, block, layout->block_used) ? block + layout->heap_block_size : 0;
        segment -= distance;
    }
    return 0;
}

#define FIELD(name) jvm_field_in(header, layout->name)

static struct code read_header(const struct jvm_layout *layout, uint64_t address, uint8_t *bytes)
{
    size_t size = MIN(layout->nmethod_size, (uint32_t)LARGEST_BLOB_HEADER);
    return (struct code){address, bytes, target_read(layout->target, address, bytes, size)};
}

static uint64_t identify(const struct jvm_layout *layout, struct code header, enum jvm_blob_kind kind)
{
    return FIELD(blob_name) + (FIELD(blob_size) << 32) + (kind == JVM_STUB ? 0 : FIELD(nmethod_id));
}

/* These tables have left the blob one by one: the scopes in JDK 23, and the metadata in JDK 25. */
static void locate_tables(const struct jvm_layout *layout, struct code header, struct jvm_blob *blob)
{
    bool are_apart = layout->nmethod_immutable_data.size;
    uint64_t base = are_apart ? FIELD(nmethod_immutable_data) : header.address;
    blob->scopes = FIELD(nmethod_scopes_begin) ?: base + FIELD(nmethod_scopes_offset);
    blob->pc_table = (struct range){base + FIELD(nmethod_pcs_offset),
                                    are_apart ? blob->scopes : base + FIELD(nmethod_dependencies_offset)};
    blob->metadata = layout->blob_mutable_data.size
                         ? FIELD(blob_mutable_data) + FIELD(blob_relocation_size)
                         : (are_apart ? blob->code.end : header.address) + FIELD(nmethod_metadata_offset);
}

static void read_blob(struct jvm_code_cache *cache, struct code header, struct jvm_blob *blob,
                      struct jvm_times times)
{
    const struct jvm_layout *layout = cache->methods->layout;
    char name[sizeof "native nmethod" + 1];
    jvm_read_text(layout->target, FIELD(blob_name), name, sizeof name);
    blob->kind = strcmp(name, "nmethod") == 0          ? JVM_COMPILED_METHOD
                 : strcmp(name, "native nmethod") == 0 ? JVM_NATIVE_WRAPPER
                                                       : JVM_STUB;
    blob->address = header.address;
    blob->identity = identify(layout, header, blob->kind);
    blob->checked = times.now;
    blob->code = (struct range){FIELD(blob_code_begin) ?: header.address + FIELD(blob_code_offset),
                                header.address + FIELD(blob_data_offset)};
    blob->frame_size = MAX((int32_t)FIELD(blob_frame_size), 0) * sizeof(uint64_t);
    if (blob->kind == JVM_STUB)
        return;
    blob->method = jvm_methods_find_alive(cache->methods, FIELD(nmethod_method), times);
    blob->compile_id = FIELD(nmethod_id);
    blob->entry = FIELD(nmethod_entry) ?: blob->code.start + FIELD(nmethod_entry_offset);
    if (blob->kind == JVM_NATIVE_WRAPPER)
        return;
    blob->tier = (uint8_t)FIELD(nmethod_level) == TOP_LEVEL ? "C2" : "C1";
    blob->stubs = header.address + FIELD(nmethod_stub_offset);
    blob->original_pc = FIELD(nmethod_original_pc);
    locate_tables(layout, header, blob);
}

struct jvm_blob *jvm_code_cache_find(struct jvm_code_cache *cache, uint64_t address, struct jvm_times times)
{
    const struct jvm_layout *layout = cache->methods->layout;
    uint8_t bytes[LARGEST_BLOB_HEADER];
    const struct range_entry *entry = rangemap_at(&cache->blobs, address);
    struct jvm_blob *blob = entry ? entry->pointer : NULL;
    if (blob && times.sampled <= blob->checked)
        return blob;
    const struct jvm_heap *heap = heap_at(cache, address);
    uint64_t start = heap ? locate_blob(layout, heap, address) : 0;
    if (!start)
        return blob; /* if it has been freed, then nothing has taken its place */
    struct code header = read_header(layout, start, bytes);
    if (blob && blob->address == start && identify(layout, header, blob->kind) == blob->identity) {
        blob->checked = times.now;
        return blob;
    }
    if (!(blob = mem_zalloc(sizeof *blob)))
        return NULL;
    read_blob(cache, header, blob, times);
    if (range_holds(blob->code, address)) {
        forget(cache, blob->code);
        if (rangemap_insert(&cache->blobs, (struct range_entry){blob->code, .pointer = blob}) == 0)
            return blob;
    }
    free_blob(blob);
    return NULL;
}

/* An entry of the table stands at the end of the instructions that it is for. Returns its scope, or 0. */
static uint32_t find_scope(const struct jvm_layout *layout, struct jvm_blob *blob, int64_t offset)
{
    size_t size = range_size(blob->pc_table);
    if (!blob->pcs.items && size <= LARGEST_PC_TABLE && vec_reserve(&blob->pcs, size) == 0)
        blob->pcs.count = target_read(layout->target, blob->pc_table.start, blob->pcs.items, size);
    uint32_t scope = 0;
    for (size_t low = 0, high = blob->pcs.count / layout->pc_size; low < high;) {
        size_t middle = (low + high) / 2;
        struct code entry = {.bytes = blob->pcs.items + middle * layout->pc_size, .size = layout->pc_size};
        if ((int32_t)jvm_field_in(entry, layout->pc_offset) > offset) {
            scope = jvm_field_in(entry, layout->pc_scope);
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return scope;
}

/* Returns NULL unless the scopes lead out to the blob's own method, which verifies all that we have read. */
static struct jvm_chain *read_chain(struct jvm_methods *methods, const struct jvm_blob *blob, uint32_t offset,
                                    enum jvm_encoding encoding, struct jvm_times times)
{
    struct target *target = methods->layout->target;
    struct jvm_position positions[DEEPEST_INLINING];
    size_t count = 0;
    for (struct jvm_scope scope; offset; offset = scope.caller) {
        uint8_t bytes[LONGEST_SCOPE];
        struct cursor stream = {.at = bytes,
                                .left = target_read(target, blob->scopes + offset, bytes, sizeof bytes)};
        if (count == DEEPEST_INLINING || !jvm_scope_parse(stream, encoding, &scope))
            return NULL;
        uint64_t address = target_get(target, uint64_t, blob->metadata + (scope.method - 1) * sizeof address);
        struct jvm_method *method = jvm_methods_find_alive(methods, address, times);
        if (!method || scope.bytecode > range_size(method->bytecode))
            return NULL;
        positions[count++] = (struct jvm_position){method, jvm_lines_find(&method->lines, scope.bytecode)};
    }
    struct jvm_chain *chain = count && positions[count - 1].method == blob->method
                                  ? mem_alloc(sizeof *chain + count * sizeof *positions)
                                  : NULL;
    if (chain) {
        chain->count = count;
        memcpy(chain->positions, positions, count * sizeof *positions);
    }
    return chain;
}

const struct jvm_chain *jvm_code_cache_chain(struct jvm_code_cache *cache, struct jvm_blob *blob,
                                             uint64_t address, struct jvm_times times)
{
    uint32_t scope = find_scope(cache->methods->layout, blob, (int64_t)(address - blob->code.start));
    struct hashmap_entry *entry = scope ? hashmap_add(&blob->chains, scope) : NULL;
    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;
    /* The encoding that has verified last is tried first. */
    for (int tries = 0; tries < 2; tries++) {
        if ((entry->pointer = read_chain(cache->methods, blob, scope, cache->encoding, times)))
            break;
        cache->encoding = cache->encoding == JVM_ENCODING_PLAIN ? JVM_ENCODING_NO_ZERO : JVM_ENCODING_PLAIN;
    }
    return entry->pointer;
}
