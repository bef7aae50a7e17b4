/* OPcache does not export it, but the table that declares its settings says where each is stored. */
#include "runtimes/php/host/debug_switch.h"

#include "os/objects.h"

#include <string.h>

static const char SETTING[] = "opcache.jit_debug";

enum { LARGEST_OFFSET = 4096 };

/* The start of a zend_ini_entry_def. With thread safety, `base` leads to a number instead. */
struct setting_definition {
    uint64_t name, on_modify, offset, base;
};

struct switch_search {
    bool has_plain_globals;
    struct range code;
    int64_t *variable;
};

static bool defines_switch(const struct object *opcache, struct range code,
                           const struct setting_definition *setting)
{
    if (setting->offset >= LARGEST_OFFSET || setting->offset % sizeof(int64_t) ||
        !range_holds(code, setting->on_modify))
        return false;
    return range_holds(object_segment_at(opcache, setting->base), setting->base + setting->offset) &&
           range_holds(object_segment_at(opcache, setting->name), setting->name + sizeof SETTING - 1) &&
           memcmp((const char *)setting->name, SETTING, sizeof SETTING) == 0;
}

/* PHP itself comes before OPcache, or holds it. */
static bool search_object(const struct object *object, void *context)
{
    struct switch_search *search = context;
    search->has_plain_globals |= object_symbol(object, "executor_globals").start != 0;
    uint64_t function = (uintptr_t)object_function(object, "zend_jit_status");
    if (!function || !search->has_plain_globals)
        return true;
    search->code = object_segment_at(object, function);
    const struct dl_phdr_info *info = object->info;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uint64_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (uint64_t at = align_up(start, sizeof at); at + sizeof(struct setting_definition) <= end;
             at += sizeof at) {
            const struct setting_definition *setting = (const void *)at;
            if (defines_switch(object, search->code, setting)) {
                search->variable = (int64_t *)(setting->base + setting->offset);
                return false;
            }
        }
    }
    return false;
}

int64_t *php_find_debug_switch(struct range *opcache_code)
{
    struct switch_search search = {0};
    objects_each(search_object, &search);
    *opcache_code = search.code;
    return search.variable;
}
