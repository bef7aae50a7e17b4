#include "runtimes/hotspot/recorder/layout.h"

#include "intern.h"

#include <stdio.h>

/* JDK 17 describes about 900 fields and 750 types. */
enum { MOST_ENTRIES = 8192, LARGEST_ENTRY = 256, LONGEST_WORD = 64, LARGEST_TYPE = 1024 };

static const struct wanted_field {
    const char *classes, *names;
    size_t member;
    bool is_needed;
} wanted_fields[] = {
#define WANT_FIELD(name, classes, names, is_needed)                                                          \
    {classes, names, offsetof(struct jvm_layout, name), is_needed},
    JVM_FIELDS(WANT_FIELD)
#undef WANT_FIELD
};

/* One of the tables, at its current entry. */
struct jvm_table {
    struct target *target;
    struct jvm_exports exports;
    const char *kind; /* "Struct" or "Type" */
    uint64_t next, stride;
    size_t count;
    uint8_t entry[LARGEST_ENTRY];
};

/* The sizes of types, by the number of their names. */
struct jvm_types {
    struct intern names;
    struct jvm_sizes VEC(uint64_t) sizes;
};

uint64_t jvm_read(const struct jvm_layout *layout, uint64_t object, struct jvm_field field)
{
    uint64_t value = 0;
    return field.size && target_read_all(layout->target, object + field.place, &value, field.size) ? value
                                                                                                   : 0;
}

uint64_t jvm_field_in(struct code object, struct jvm_field field)
{
    uint64_t value = 0;
    if (field.place < object.size && field.size <= object.size - field.place)
        memcpy(&value, object.bytes + field.place, field.size);
    return value;
}

void jvm_read_text(struct target *target, uint64_t address, char *out, size_t size)
{
    out[target_read(target, address, out, size - 1)] = '\0';
}

/* The value of the export gHotSpotVM<kind><what>. */
static uint64_t described(const struct jvm_table *table, const char *what)
{
    char name[LONGEST_WORD];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table->kind, what);
    return target_get(table->target, uint64_t, table->exports.find(table->exports.context, name));
}

static struct jvm_table open_table(struct target *target, struct jvm_exports exports, const char *kind)
{
    struct jvm_table table = {.target = target, .exports = exports, .kind = kind};
    table.next = described(&table, "s");
    table.stride = described(&table, "EntryArrayStride");
    return table;
}

static uint64_t column(const struct jvm_table *table, uint64_t offset)
{
    return jvm_field_in((struct code){.bytes = table->entry, .size = table->stride},
                        (struct jvm_field){offset, sizeof(uint64_t)});
}

/* A table ends with an entry that has no name. */
static bool next_entry(struct jvm_table *table, uint64_t name_at, char name[LONGEST_WORD])
{
    if (table->stride > LARGEST_ENTRY || table->count++ == MOST_ENTRIES ||
        !target_read_all(table->target, table->next, table->entry, table->stride))
        return false;
    table->next += table->stride;
    jvm_read_text(table->target, column(table, name_at), name, LONGEST_WORD);
    return *name;
}

static void read_types(struct jvm_types *types, struct jvm_table table)
{
    uint64_t name_at = described(&table, "EntryTypeNameOffset"),
             size_at = described(&table, "EntrySizeOffset");
    for (char name[LONGEST_WORD]; next_entry(&table, name_at, name) && !vec_reserve(&types->sizes, 1);)
        if (intern_put(&types->names, name, strlen(name)) == types->sizes.count)
            types->sizes.items[types->sizes.count++] = column(&table, size_at);
}

static uint32_t size_of(const struct jvm_types *types, const char *name)
{
    uint32_t id = intern_find(&types->names, name, strlen(name));
    return id < types->sizes.count && types->sizes.items[id] <= LARGEST_TYPE ? types->sizes.items[id] : 0;
}

static bool has_word(const char *words, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = words; size && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    return false;
}

static struct jvm_field *field_for(struct jvm_layout *layout, const struct wanted_field *wanted)
{
    return (struct jvm_field *)((char *)layout + wanted->member);
}

static void read_fields(struct jvm_layout *layout, const struct jvm_types *types, struct jvm_table table)
{
    uint64_t name_at = described(&table, "EntryFieldNameOffset");
    uint64_t class_at = described(&table, "EntryTypeNameOffset");
    uint64_t type_at = described(&table, "EntryTypeStringOffset");
    uint64_t offset_at = described(&table, "EntryOffsetOffset");
    uint64_t address_at = described(&table, "EntryAddressOffset");
    for (char name[LONGEST_WORD], class[LONGEST_WORD], type[LONGEST_WORD];
         next_entry(&table, name_at, name);) {
        for (const struct wanted_field *wanted = wanted_fields;
             wanted < wanted_fields + COUNT_OF(wanted_fields); wanted++) {
            if (!has_word(wanted->names, name))
                continue;
            jvm_read_text(table.target, column(&table, class_at), class, sizeof class);
            if (!has_word(wanted->classes, class))
                continue;
            /* Pointer types are not all listed. Of an embedded object we need only the place. */
            jvm_read_text(table.target, column(&table, type_at), type, sizeof type);
            *field_for(layout, wanted) =
                (struct jvm_field){column(&table, address_at) ?: column(&table, offset_at),
                                   MIN(size_of(types, type) ?: sizeof(uint64_t), sizeof(uint64_t))};
        }
    }
}

static const char *find_lack(struct jvm_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(wanted_fields); i++)
        if (wanted_fields[i].is_needed && !field_for(layout, &wanted_fields[i])->size)
            return wanted_fields[i].names;
    if (!layout->heap_block_size || !layout->nmethod_size || !layout->pc_size || !layout->const_method_size ||
        !layout->pool_size)
        return "gHotSpotVMTypes";
    if (!layout->blob_code_begin.size && !layout->blob_code_offset.size)
        return "_code_offset";
    return layout->one_heap.size || layout->heaps.size ? NULL : "_heaps";
}

const char *jvm_layout_read(struct jvm_layout *layout, struct target *target, struct jvm_exports exports)
{
    struct jvm_types types = {0};
    read_types(&types, open_table(target, exports, "Type"));
    *layout = (struct jvm_layout){.target = target,
                                  .heap_block_size = size_of(&types, "HeapBlock"),
                                  .nmethod_size = size_of(&types, "nmethod"),
                                  .pc_size = size_of(&types, "PcDesc"),
                                  .const_method_size = size_of(&types, "ConstMethod"),
                                  .pool_size = size_of(&types, "ConstantPool")};
    read_fields(layout, &types, open_table(target, exports, "Struct"));
    intern_free(&types.names);
    vec_free(&types.sizes);
    return find_lack(layout);
}
