/* The file has a count, that many entries in order of address, and their names. */
#include "runtimes/dart/recorder/vm_symbols.h"

#include "cursor.h"
#include "runtimes/side_file.h"

struct vm_symbol {
    uint32_t address, size, name;
};

static struct vm_symbol entry_at(const struct vm_symbols *symbols, size_t index)
{
    struct vm_symbol entry;
    memcpy(&entry, symbols->file.items + sizeof(uint32_t) + index * sizeof entry, sizeof entry);
    return entry;
}

const char *vm_symbols_at(const struct vm_symbols *symbols, uint64_t address)
{
    size_t low = 0, high = symbols->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_at(symbols, middle).address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    struct vm_symbol entry = entry_at(symbols, low - 1);
    size_t name = sizeof(uint32_t) + symbols->count * sizeof entry + entry.name;
    return address - entry.address < entry.size && name < symbols->file.count
               ? (const char *)symbols->file.items + name
               : NULL;
}

static bool agrees(const struct vm_symbols *symbols, const struct mapped_file *vm, const char *name)
{
    struct file_symbol symbol;
    if (!mapped_file_symbol(vm, name, &symbol))
        return false;
    const char *first = vm_symbols_at(symbols, symbol.range.start - vm->bias),
               *last = vm_symbols_at(symbols, symbol.range.end - 1 - vm->bias);
    return first && first == last && !strcmp(first, name);
}

void vm_symbols_read(struct vm_symbols *symbols, const struct mapped_file *vm, uint32_t pid)
{
    *symbols = (struct vm_symbols){0};
    side_file_read(pid, text_of(vm->path), ".sym", &symbols->file);
    struct cursor file = {.at = symbols->file.items, .left = symbols->file.count};
    size_t count = cursor_get(&file, uint32_t);
    symbols->count = cursor_take(&file, count * sizeof(struct vm_symbol)) ? count : 0;
    if (!agrees(symbols, vm, "Dart_Initialize") || !agrees(symbols, vm, "Dart_Invoke")) {
        vec_free(&symbols->file);
        symbols->count = 0;
    }
}
