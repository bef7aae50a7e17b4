/* Has PostgreSQL register its compiled expressions through the GDB JIT interface. SHOW would tell that its
 * setting jit_debugging_support is on. So the table of settings is given a variable of ours in place of the
 * one that the JIT reads, before the server has filled in any. */
#include "os/objects.h"
#include "runtimes/host.h"

#include <stdatomic.h>
#include <string.h>

static bool shown_value;

static struct range segment_range(const struct dl_phdr_info *info, const ElfW(Phdr) * segment)
{
    return (struct range){info->dlpi_addr + segment->p_vaddr,
                          info->dlpi_addr + segment->p_vaddr + segment->p_filesz};
}

/* In a config_bool, the default follows the pointer, and then three hooks, which this setting lacks. */
static bool is_table_entry(const uint64_t *words, uint64_t variable)
{
    return words[0] == variable && !words[1] && !words[2] && !words[3] && !words[4];
}

static bool switch_on(const struct object *program, void *unused)
{
    enum { ENTRY_SIZE = 5 * sizeof(uint64_t) };
    (void)unused;
    const struct dl_phdr_info *info = program->info;
    struct range variable = object_symbol(program, "jit_debugging_support"), fixed = {0, 0};
    if (range_size(variable) != sizeof shown_value)
        return false;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_GNU_RELRO)
            fixed = segment_range(info, &info->dlpi_phdr[i]);
    uint64_t *entry = NULL;
    size_t entries = 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        struct range data = segment_range(info, &info->dlpi_phdr[i]);
        if (info->dlpi_phdr[i].p_type != PT_LOAD || !(info->dlpi_phdr[i].p_flags & PF_W))
            continue;
        for (uint64_t at = align_up(data.start, sizeof at); at + ENTRY_SIZE <= data.end; at += sizeof at) {
            if (!range_holds(fixed, at) && is_table_entry((const uint64_t *)at, variable.start)) {
                entry = (uint64_t *)at;
                entries++;
            }
        }
    }
    if (entries == 1) {
        *entry = (uintptr_t)&shown_value;
        *(bool *)variable.start = true;
    }
    return false;
}

/* The server asks for this first of all, as it looks for its own files. */
static void notice_server(const char *name)
{
    static atomic_bool has_looked;
    if (strcmp(name, "PGSYSCONFDIR") == 0 && names_allow(settings.names, "gdb") &&
        !atomic_exchange(&has_looked, true))
        objects_each(switch_on, NULL);
}

static const char *unset_variable(const char *name)
{
    notice_server(name);
    return NULL;
}

static const char *set_variable(const char *name, const char *value)
{
    (void)value;
    return unset_variable(name);
}

RUNTIME_HOST(postgres, .variable = unset_variable, .amend_variable = set_variable);
