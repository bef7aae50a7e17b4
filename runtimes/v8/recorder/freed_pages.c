/* Tries one byte of each page that has records, whenever the catalog has grown by an eighth. */
#include "runtimes/v8/recorder/freed_pages.h"

#include "os/sys.h"

enum { PAGE = 4096, LEAST_GROWTH = 512, GROWTH_SHARE = 8 };

static bool is_mapped(struct target *target, uint64_t address)
{
    return target_read_all(target, address, &(uint8_t){0}, 1);
}

static void find(struct v8_freed_pages *pages, const struct v8_catalog *catalog, struct target *target)
{
    struct range page = {0, 0};
    for (const struct range_entry *entry; (entry = rangemap_from(&catalog->records, page.end));) {
        page.start = align_down(MAX(entry->range.start, page.end), PAGE);
        page.end = page.start + PAGE;
        if (page.end < page.start)
            break;
        if (!is_mapped(target, page.start))
            vec_push(&pages->found, page);
    }
}

void v8_freed_pages_tend(struct v8_freed_pages *pages, struct v8_catalog *catalog, struct target *target,
                         uint64_t witness, uint64_t stamp)
{
    if (pages->found.count && stamp > pages->stamp) {
        vec_each (page, &pages->found)
            v8_catalog_forget(catalog, *page);
        vec_free(&pages->found);
        pages->last_count = catalog->records.count;
    }
    if (pages->found.count ||
        catalog->records.count < pages->last_count + pages->last_count / GROWTH_SHARE + LEAST_GROWTH)
        return;
    pages->last_count = catalog->records.count;
    pages->stamp = sys_now();
    find(pages, catalog, target);
    if (!is_mapped(target, witness))
        vec_free(&pages->found);
}
