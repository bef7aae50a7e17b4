/* The low half of each symbol's value, in the table's order. A run asks about ten to some hundred addresses,
 * and for so few, searching the whole array each time costs less than sorting or hashing it. */
#include "capture/native/symbol_index.h"

#include "os/loaded.h"
#include "os/symbol_file.h"
#include "os/sys.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <wchar.h>

enum { LONGEST_NAME = 256 };

/* Of more aliases than these, the rest are not considered. */
enum { MOST_ALIASES = 16 };

struct symbol_index {
    struct symbol_file table; /* closed between questions */
    uint64_t bias;            /* if indirect functions are resolved, what the loader added to values */
    struct stat status;
    struct bytes path;
    wchar_t values[]; /* for wmemchr, which libc has vectorized */
};

/* The variant of libc's and libm's functions for this processor, such as the one behind `sin`, has no symbol
 * of its own. Their resolvers only read the processor's features, so we ask those of our own copy of the
 * file. That needs a library that is relocated and cannot be unloaded: one that stands before the loader
 * itself in its list. */
static uint64_t bias_if_resolvable(const char *path, const struct stat *file)
{
    const char *name = strrchr(path, '/');
    if (!name || (strncmp(name, "/libc.so", 8) != 0 && strncmp(name, "/libm.so", 8) != 0))
        return 0;
    char other[PATH_MAX];
    uint64_t bias = 0;
    for (struct loaded object = {0}; loaded_next(&object);) {
        if (object.bias && object.bias == getauxval(AT_BASE))
            return bias;
        const char *tail = loaded_path(&object, other, sizeof other) ? strrchr(other, '/') : NULL;
        struct stat status;
        if (tail && strcmp(tail, name) == 0 && !sys(SYS_newfstatat, AT_FDCWD, other, &status, 0) &&
            status.st_dev == file->st_dev && status.st_ino == file->st_ino)
            bias = object.bias;
    }
    return 0;
}

/* Where the symbol's code starts, as a symbol's value, or 0 if it is no function. */
static uint64_t function_value(const struct symbol_index *index, const Elf64_Sym *symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && index->bias) {
        uint64_t (*resolver)(uint64_t) = (uint64_t(*)(uint64_t))(index->bias + symbol->st_value);
        return resolver(getauxval(AT_HWCAP)) - index->bias;
    }
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? symbol->st_value : 0;
}

static void insert(void *context, const Elf64_Sym *symbol, uint32_t number)
{
    struct symbol_index *index = context;
    index->values[number] = (wchar_t)function_value(index, symbol);
}

/* After a chroot the path may lead to another file. Inodes cannot tell: on an overlay, those in the maps are
 * not stat's. */
static bool is_mapped(struct target *target, const struct symbol_file *table, const struct mapping *mapping)
{
    uint8_t on_disk[512], in_memory[sizeof on_disk];
    long size = file_read(table->file, mapping->offset, on_disk, sizeof on_disk);
    return size > 0 && target_read_all(target, mapping->range.start, in_memory, size) &&
           memcmp(on_disk, in_memory, size) == 0;
}

/* The kernel gives a path from our root if there is one, and otherwise from the host's. */
static int open_mapped(struct target *target, const struct mapping *mapping, struct symbol_file *table,
                       struct bytes *path)
{
    int error = 0;
    for (int rooted = 0; rooted < 2; rooted++) {
        path->count = 0;
        error = (rooted ? target_root(target, path) : 0) ?: bytes_printf(path, "%s", mapping->path);
        if (!error && !(error = symbol_file_open(table, (char *)path->items))) {
            if (is_mapped(target, table, mapping))
                return 0;
            symbol_file_close(table);
            error = -ESTALE;
        }
    }
    return error;
}

struct symbol_index *symbol_index_open(size_t *budget, struct target *target, const struct mapping *mapping)
{
    struct symbol_file table = {0};
    struct bytes path = {0};
    struct symbol_index *index = NULL;
    if (!open_mapped(target, mapping, &table, &path) && table.count <= *budget / sizeof *index->values)
        index = mem_zalloc(sizeof *index + table.count * sizeof *index->values);
    if (index) {
        *index = (struct symbol_index){.table = table, .path = path};
        *budget -= table.count * sizeof *index->values;
        int error = file_stat(table.file, &index->status);
        index->bias = bias_if_resolvable(mapping->path, &index->status);
        if (error || symbol_file_each(&table, insert, index)) {
            symbol_index_close(budget, index);
            index = NULL;
        }
    } else {
        vec_free(&path);
    }
    symbol_file_close(&table);
    return index;
}

void symbol_index_close(size_t *budget, struct symbol_index *index)
{
    if (!index)
        return;
    *budget += index->table.count * sizeof *index->values;
    vec_free(&index->path);
    mem_free(index);
}

/* Of a function's aliases, the one that people know has the fewest leading underscores, then letters. */
static bool is_plainer(const char *name, const char *other)
{
    size_t marks = strspn(name, "_"), other_marks = strspn(other, "_");
    return marks != other_marks ? marks < other_marks : strlen(name) < strlen(other);
}

static bool reopen(const struct symbol_index *index, struct symbol_file *table)
{
    struct stat status;
    return !file_open(&table->file, (const char *)index->path.items, O_RDONLY) &&
           !file_stat(table->file, &status) && status.st_ino == index->status.st_ino &&
           status.st_size == index->status.st_size;
}

bool symbol_index_find(const struct symbol_index *index, const struct mapping *mapping, uint64_t address,
                       char *out, size_t size)
{
    struct symbol_file table = index->table;
    table.file = NULL;
    uint64_t value = address - mapping->range.start + mapping->offset + table.code_bias;
    const wchar_t *at = index->values, *end = at + table.count;
    out[0] = '\0';
    for (int i = 0; i < MOST_ALIASES && (at = wmemchr(at, (wchar_t)value, end - at)); i++, at++) {
        if (!table.file && !reopen(index, &table))
            break;
        Elf64_Sym symbol;
        char name[LONGEST_NAME];
        if (!symbol_file_get(&table, at - index->values, &symbol) || function_value(index, &symbol) != value)
            continue;
        symbol_file_name(&table, &symbol, name, MIN(size, sizeof name));
        if (name[0] && (!out[0] || is_plainer(name, out)))
            memcpy(out, name, strlen(name) + 1);
    }
    symbol_file_close(&table);
    return out[0] != '\0';
}
