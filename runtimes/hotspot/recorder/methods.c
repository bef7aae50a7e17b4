#include "runtimes/hotspot/recorder/methods.h"

#include "hash.h"
#include "runtimes/hotspot/recorder/naming.h"

enum {
    HAS_LINE_TABLE = 1,           /* in ConstMethod's flags */
    LARGEST_HEADER = 128,         /* of a ConstMethod or a Symbol */
    LARGEST_LINE_TABLE = 1 << 18, /* for 64 KiB of bytecode */
};

/* What a Method* leads to. */
struct method_parts {
    uint64_t const_method, pool, class;
    uint64_t size, code_size, flags;
    char class_name[NAME_LIMIT], name[NAME_LIMIT];
};

/* Returns false for what cannot be a name. One that is too long is cut. */
static bool read_symbol(const struct jvm_layout *layout, uint64_t address, char out[NAME_LIMIT])
{
    uint8_t bytes[LARGEST_HEADER + NAME_LIMIT];
    /* From JDK 9 on, the lowest bit of a constant pool's entry may be a flag. */
    struct code symbol = {.bytes = bytes,
                          .size = target_read(layout->target, address & ~1ULL, bytes, sizeof bytes)};
    size_t size = MIN(jvm_field_in(symbol, layout->symbol_length), NAME_LIMIT - 1U);
    struct cursor body =
        cursor_slice((struct cursor){.at = bytes, .left = symbol.size}, layout->symbol_body.place, size);
    cursor_copy(&body, out, size);
    out[size] = '\0';
    return size && strlen(out) == size;
}

static bool read_constant(const struct jvm_layout *layout, uint64_t pool, uint64_t index,
                          char out[NAME_LIMIT])
{
    uint64_t entry = pool + layout->pool_size + index * sizeof(uint64_t);
    return index && read_symbol(layout, target_get(layout->target, uint64_t, entry), out);
}

static bool read_parts(const struct jvm_layout *layout, uint64_t address, struct method_parts *parts)
{
    uint8_t bytes[LARGEST_HEADER];
    struct code header = {.bytes = bytes, .size = MIN(layout->const_method_size, sizeof bytes)};
    parts->const_method = address % sizeof address ? 0 : jvm_read(layout, address, layout->method_const);
    if (!parts->const_method || !target_read_all(layout->target, parts->const_method, bytes, header.size))
        return false;
    parts->pool = jvm_field_in(header, layout->const_pool);
    parts->size = jvm_field_in(header, layout->const_words) * sizeof(uint64_t);
    parts->code_size = jvm_field_in(header, layout->const_code_size);
    parts->flags = jvm_field_in(header, layout->const_flags);
    parts->class = jvm_read(layout, parts->pool, layout->pool_holder);
    return parts->size >= layout->const_method_size + parts->code_size &&
           read_symbol(layout, jvm_read(layout, parts->class, layout->class_name), parts->class_name) &&
           read_constant(layout, parts->pool, jvm_field_in(header, layout->const_name), parts->name);
}

static uint64_t identity_of(const struct method_parts *parts)
{
    return hash_bytes(parts->class_name, strlen(parts->class_name)) * 3 +
           hash_bytes(parts->name, strlen(parts->name)) + parts->const_method + parts->size;
}

/* A path such as "java/util/Map.java", or NULL. */
static char *read_source_path(const struct jvm_layout *layout, const struct method_parts *parts)
{
    char file[NAME_LIMIT];
    uint64_t index = jvm_read(layout, parts->pool, layout->pool_source_file)
                         ?: jvm_read(layout, parts->class, layout->class_source_file);
    const char *slash = strrchr(parts->class_name, '/');
    struct bytes path = {0};
    if (read_constant(layout, parts->pool, index, file))
        bytes_printf(&path, "%.*s%s", slash ? (int)(slash + 1 - parts->class_name) : 0, parts->class_name,
                     file);
    return (char *)path.items;
}

/* The table follows the bytecode. */
static void read_lines(const struct jvm_layout *layout, const struct method_parts *parts,
                       struct jvm_method *method)
{
    size_t size = MIN(parts->const_method + parts->size - method->bytecode.end, (size_t)LARGEST_LINE_TABLE);
    uint8_t *table = parts->flags & HAS_LINE_TABLE ? mem_alloc(size) : NULL;
    if (table && target_read_all(layout->target, method->bytecode.end, table, size))
        jvm_lines_parse((struct cursor){.at = table, .left = size}, parts->code_size, &method->lines);
    mem_free(table);
    method->source.first_line = method->lines.count ? method->lines.items[0].line : 0;
}

static struct jvm_method *make_method(const struct jvm_layout *layout, const struct method_parts *parts)
{
    struct bytes name = {0};
    jvm_qualify(&name, text_of(parts->class_name), text_of(parts->name));
    struct jvm_method *method = name.items ? mem_zalloc(sizeof *method) : NULL;
    if (!method) {
        vec_free(&name);
        return NULL;
    }
    method->source =
        (struct source_function){.name = (char *)name.items,
                                 .file = read_source_path(layout, parts),
                                 .language = JVM_LANGUAGE,
                                 .role = jvm_is_glue((char *)name.items) ? ROLE_PLUMBING : ROLE_PROGRAM};
    method->bytecode.start = parts->const_method + layout->const_method_size;
    method->bytecode.end = method->bytecode.start + parts->code_size;
    method->identity = identity_of(parts);
    read_lines(layout, parts, method);
    return method;
}

/* Reads the address again, which then holds for all samples up to now. */
static struct jvm_method *refresh(struct jvm_methods *methods, uint64_t address, struct jvm_method *known,
                                  uint64_t now)
{
    struct method_parts parts;
    bool is_read = read_parts(methods->layout, address, &parts);
    bool is_same = known && is_read && known->identity == identity_of(&parts);
    uint64_t loader = is_read && !is_same
                          ? jvm_read(methods->layout, parts.class, methods->layout->class_loader)
                      : known ? known->loader
                              : 0;
    uint64_t since = jvm_unloading_safe_since(&methods->unloading, methods->layout, loader, now);
    if (!is_read) /* the process may have ended */
        return known && since <= known->seen.end ? known : NULL;
    if (is_same) {
        known->seen.end = now;
        return known;
    }
    struct hashmap_entry *entry = hashmap_add(&methods->by_address, address);
    struct jvm_method *method = entry ? make_method(methods->layout, &parts) : NULL;
    if (!method)
        return NULL;
    method->seen = (struct range){known ? now : since, now};
    method->loader = loader;
    method->replaced = known;
    return entry->pointer = method;
}

struct jvm_method *jvm_methods_find_alive(struct jvm_methods *methods, uint64_t address,
                                          struct jvm_times times)
{
    struct jvm_method *method = hashmap_pointer(&methods->by_address, address);
    return method && times.sampled <= method->seen.end ? method
                                                       : refresh(methods, address, method, times.now);
}

struct jvm_method *jvm_methods_find(struct jvm_methods *methods, uint64_t address, struct jvm_times times)
{
    struct jvm_method *method = jvm_methods_find_alive(methods, address, times);
    return method && times.sampled >= method->seen.start ? method : NULL;
}

void jvm_methods_free(struct jvm_methods *methods)
{
    hashmap_each (entry, &methods->by_address) {
        for (struct jvm_method *method = entry->pointer, *next; method; method = next) {
            next = method->replaced;
            mem_free((char *)method->source.name);
            mem_free((char *)method->source.file);
            vec_free(&method->lines);
            mem_free(method);
        }
    }
    hashmap_free(&methods->by_address);
}
