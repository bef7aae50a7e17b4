/* The runtime exports no way to its copy, so it is found among the runtime's variables by what it holds. */
#include "runtimes/dotnet/host/switches.h"

#include "os/objects.h"
#include "os/safe_read.h"
#include "os/sys.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* 2 is the jitdump without the map. */
static char dump_switch[] = "DOTNET_PerfMapEnabled=2";
static char inlining_switch[] = "DOTNET_RichDebugInfo=1";

static atomic_bool is_in_environment, is_in_copy;
static uint64_t runtime_bias;
static size_t first_index;

/* Unlike setenv it frees nothing that another thread may be reading. */
bool switches_add(uint64_t bias, bool with_inlining)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **longer = sys_map((count + 3) * sizeof *longer);
    if (!longer)
        return false;
    for (size_t i = 0; i < count; i++)
        longer[i] = environ[i];
    longer[count] = dump_switch;
    longer[count + 1] = with_inlining ? inlining_switch : NULL;
    runtime_bias = bias;
    first_index = count;
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
    is_in_environment = true;
    is_in_copy = true;
    return true;
}

/* In place, since the host may have changed other entries meanwhile. */
void switches_leave_environment(void)
{
    if (!atomic_exchange(&is_in_environment, false) || !environ)
        return;
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (*entry != dump_switch && *entry != inlining_switch)
            *kept++ = *entry;
    *kept = NULL;
}

static bool is_copy_of(const char *entry, const char *original)
{
    char text[sizeof dump_switch];
    size_t size = strlen(original) + 1;
    return entry != original && safe_read_all((uintptr_t)entry, text, size) && !memcmp(text, original, size);
}

/* Empties our entries, if `table` is the copy. The runtime counts its entries, so they keep their places. The
 * copy lacks any that repeat a name or have no value, so ours may come a little earlier in it. */
static bool erase_in(uint64_t table)
{
    enum { MOST_DROPPED = 6 };
    char *entries[MOST_DROPPED + 2] = {0};
    size_t first = first_index - MIN(first_index, (size_t)MOST_DROPPED);
    safe_read(table + first * sizeof *entries, entries, sizeof entries);
    for (size_t i = 0; i + 1 < COUNT_OF(entries) && entries[i]; i++) {
        bool is_last = !entries[i + 1] || i + 2 == COUNT_OF(entries) || !entries[i + 2];
        if (!is_last || !is_copy_of(entries[i], dump_switch))
            continue;
        *entries[i] = '\0';
        if (entries[i + 1] && is_copy_of(entries[i + 1], inlining_switch))
            *entries[i + 1] = '\0';
        return true;
    }
    return false;
}

static bool search_variables(const struct object *object, void *unused)
{
    enum { MALLOC_ALIGNMENT = 16 };
    (void)unused;
    const struct dl_phdr_info *info = object->info;
    for (size_t i = 0; info->dlpi_addr == runtime_bias && i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uint64_t start = runtime_bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        /* It starts as NULL, so it lies behind what the file holds. */
        for (uint64_t at = align_up(start + segment->p_filesz, sizeof at); at + sizeof at <= end;
             at += sizeof at) {
            uint64_t table = *(const uint64_t *)at;
            if (table > UINT16_MAX && table % MALLOC_ALIGNMENT == 0 &&
                !range_size(object_segment_at(object, table)) && erase_in(table))
                return false;
        }
    }
    return true;
}

void switches_erase_copies(void)
{
    if (is_in_copy && atomic_exchange(&is_in_copy, false))
        objects_each(search_variables, NULL);
}
