/* A MethodDesc lies in a chunk, which leads to its type, that to its module, and that to the assembly's name,
 * which lies in the metadata. Both the method and the type know their rows, and the metadata must agree that
 * the one declares the other: so a layout that has changed gives no name. */
#include "runtimes/dotnet/recorder/methods.h"

#include "runtimes/side_file.h"

#define CLI_HEADER_START "\x48\0\0" /* its size */

enum {
    SIGNATURE_SIZE = 4,
    CLI_MAJOR_VERSION = 2,
    CHUNK_UNIT = 8,
    ROW_BITS_IN_METHOD = 12, /* the others are in the chunk */
    MODULE_WORDS = 128,
    ROOT_SIZE = 256,
    SEARCH_STEP = 4096, /* no more than a page: what lies before the image may not be readable */
    LARGEST_METADATA = 128 << 20,
    PDB_GUID_SIZE = 16,
};

struct method_desc {
    uint16_t flags_and_row;
    uint8_t chunk_index;
};

struct method_desc_chunk {
    uint64_t type, next;
    uint8_t size, count;
    uint16_t flags_and_row;
};

struct method_table {
    uint32_t flags, base_size, flags_and_row, counts;
    uint64_t parent, module;
};

static struct cursor cursor_over(const struct bytes *bytes)
{
    return (struct cursor){.at = bytes->items, .left = bytes->count};
}

static bool copy(struct target *target, struct range range, struct bytes *out)
{
    out->count = 0;
    if (range_size(range) > LARGEST_METADATA || vec_reserve(out, range_size(range)))
        return false;
    out->count = target_read(target, range.start, out->items, range_size(range));
    return out->count == range_size(range);
}

/* The nearest multiple of 4 below `before` that holds `signature`, or 0. */
static uint64_t search_down(struct target *target, uint64_t before, const char signature[SIGNATURE_SIZE])
{
    uint8_t page[SEARCH_STEP];
    for (uint64_t at = align_up(before, SIGNATURE_SIZE), held = 0;
         before - (at -= SIGNATURE_SIZE) < LARGEST_METADATA;) {
        if (held != align_down(at, sizeof page) &&
            !target_read_all(target, held = align_down(at, sizeof page), page, sizeof page))
            return 0;
        if (held && !memcmp(page + (at - held), signature, SIGNATURE_SIZE))
            return at;
    }
    return 0;
}

/* The metadata whose streams hold `address`. */
static struct range find_metadata(struct target *target, uint64_t address)
{
    for (uint64_t at = address; (at = search_down(target, at, METADATA_SIGNATURE));) {
        uint8_t root[ROOT_SIZE];
        size_t size =
            metadata_size((struct cursor){.at = root, .left = target_read(target, at, root, sizeof root)});
        if (at + size > address)
            return (struct range){at, at + size};
    }
    return (struct range){0};
}

/* The image's CLI header says where the metadata is. Compilers put both and the method bodies into one
 * section. */
static uint64_t find_origin(struct target *target, struct range metadata)
{
    struct {
        uint32_t size, version, metadata, metadata_size;
    } header;
    for (uint64_t at = metadata.start; (at = search_down(target, at, CLI_HEADER_START));)
        if (target_read_all(target, at, &header, sizeof header) &&
            (uint16_t)header.version == CLI_MAJOR_VERSION &&
            align_up(header.metadata_size, 4) == align_up(range_size(metadata), 4))
            return metadata.start - header.metadata;
    return 0;
}

/* The PDB beside the assembly's file counts if the image in memory has its id. */
static void read_pdb(struct target *target, struct dotnet_assembly *assembly)
{
    struct mapping mapping;
    if (!target->calls->find_mapping || target_refresh_mappings(target) ||
        !target_find_mapping(target, assembly->name_address, 0, &mapping) || !mapping.path)
        return;
    const char *dot = strrchr(mapping.path, '.');
    struct text stem = {mapping.path, dot ? (size_t)(dot - mapping.path) : 0};
    struct bytes image = {0};
    bool matches = side_file_read(target->pid, stem, ".pdb", &assembly->pdb_bytes) &&
                   metadata_read(&assembly->pdb, cursor_over(&assembly->pdb_bytes)) &&
                   assembly->pdb.pdb.left >= PDB_GUID_SIZE && copy(target, mapping.range, &image) &&
                   memmem(image.items, image.count, assembly->pdb.pdb.at, PDB_GUID_SIZE);
    vec_free(&image);
    if (!matches) {
        assembly->pdb = (struct metadata){0};
        vec_free(&assembly->pdb_bytes);
    }
}

/* Its metadata is empty if it cannot be read. */
static const struct dotnet_assembly *assembly_named_at(struct dotnet_methods *methods, uint64_t address)
{
    struct hashmap_entry *entry = hashmap_add(&methods->assemblies, address);
    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;
    struct dotnet_assembly *assembly = entry->pointer = mem_zalloc(sizeof *assembly);
    if (!assembly)
        return NULL;
    assembly->name_address = address;
    struct range place = find_metadata(methods->target, address);
    if (copy(methods->target, place, &assembly->metadata_bytes) &&
        metadata_read(&assembly->metadata, cursor_over(&assembly->metadata_bytes))) {
        assembly->origin = find_origin(methods->target, place);
        read_pdb(methods->target, assembly);
    } else {
        assembly->metadata = (struct metadata){0};
    }
    return assembly;
}

/* Returns the method's row, or 0. */
static uint32_t read_method(struct target *target, uint64_t address, struct method_table *type)
{
    struct method_desc method;
    struct method_desc_chunk chunk;
    if (!target_read_all(target, address, &method, sizeof method) ||
        !target_read_all(target, address - sizeof chunk - (uint64_t)method.chunk_index * CHUNK_UNIT, &chunk,
                         sizeof chunk) ||
        !target_read_all(target, chunk.type, type, sizeof *type))
        return 0;
    uint32_t mask = (1 << ROW_BITS_IN_METHOD) - 1;
    return (chunk.flags_and_row & mask) << ROW_BITS_IN_METHOD | (method.flags_and_row & mask);
}

struct dotnet_method dotnet_methods_find(struct dotnet_methods *methods, uint64_t method)
{
    struct method_table type;
    uint32_t row = methods->is_learned ? read_method(methods->target, method, &type) : 0;
    uint64_t name = row ? target_get(methods->target, uint64_t, type.module + methods->name_offset) : 0;
    const struct dotnet_assembly *assembly = name ? assembly_named_at(methods, name) : NULL;
    uint32_t owner = assembly ? metadata_method_owner(&assembly->metadata, row) : 0;
    bool agrees = owner && owner == type.flags_and_row >> methods->type_row_shift;
    return (struct dotnet_method){agrees ? assembly : NULL, row};
}

static bool is_text_at(struct target *target, uint64_t address, struct text text)
{
    char found[NAME_LIMIT];
    return text.size < sizeof found && target_read_all(target, address, found, text.size + 1) &&
           !memcmp(found, text.at, text.size) && !found[text.size];
}

bool dotnet_methods_is_named(struct dotnet_methods *methods, uint64_t address, const char *name)
{
    struct dotnet_method method = dotnet_methods_find(methods, address);
    struct bytes found = {0};
    bool same = method.assembly && metadata_method_name(&method.assembly->metadata, method.row, &found) &&
                !strcmp((const char *)found.items, name);
    vec_free(&found);
    return same;
}

bool dotnet_methods_learn(struct dotnet_methods *methods, uint64_t method, struct text assembly,
                          const char *name)
{
    struct method_table type;
    uint64_t module[MODULE_WORDS];
    size_t size = read_method(methods->target, method, &type)
                      ? target_read(methods->target, type.module, module, sizeof module)
                      : 0;
    methods->is_learned = true;
    for (methods->name_offset = 0; methods->name_offset + sizeof *module <= size;
         methods->name_offset += sizeof *module) {
        if (!is_text_at(methods->target, module[methods->name_offset / sizeof *module], assembly))
            continue;
        for (methods->type_row_shift = 8; methods->type_row_shift <= 16; methods->type_row_shift += 8)
            if (dotnet_methods_is_named(methods, method, name))
                return true;
    }
    return methods->is_learned = false;
}

void dotnet_methods_free(struct dotnet_methods *methods)
{
    hashmap_each (entry, &methods->assemblies) {
        struct dotnet_assembly *assembly = entry->pointer;
        if (assembly) {
            vec_free(&assembly->metadata_bytes);
            vec_free(&assembly->pdb_bytes);
        }
        mem_free(assembly);
    }
    hashmap_free(&methods->assemblies);
}
