/* Any word of a sample may be an address: in its call chain, its branches, or its registers and stack. */
#include "cli/inject/addresses.h"

#include "cli/terminal.h"

/* Since Linux 6.19 a sample's call chain may end in this mark and a cookie. The rest comes later, in a record
 * of this kind: the cookie, a count, the addresses, and the fields that all records end in. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
enum { RECORD_CALLCHAIN_DEFERRED = 22 };

struct address_search {
    const struct rangemap *code;
    struct range hull;
    struct sampled_addresses *out;
    struct hashmap deferred; /* records, by cookie */
};

static void take_words(struct address_search *search, const struct perf_event_header *record, uint64_t stamp)
{
    const uint64_t *words = (const uint64_t *)record;
    size_t count = record->size / sizeof *words;
    for (size_t i = 1; i < count; i++) {
        if (words[i] >= search->hull.start && words[i] <= search->hull.end &&
            rangemap_overlap(search->code, (struct range){words[i] - 1, words[i] + 1}))
            must(vec_push(search->out, (struct sampled_address){stamp, words[i]}));
        if (words[i] != CONTEXT_USER_DEFERRED || i + 1 == count || record->type != PERF_RECORD_SAMPLE)
            continue;
        const struct perf_event_header *rest = hashmap_pointer(&search->deferred, words[i + 1]);
        if (rest)
            take_words(search, rest, stamp);
    }
}

/* perf looks the rest of a chain up when it comes, or at the time of its samples. */
static void take_at_own_time(struct address_search *search, const struct perf_event_header *record,
                             size_t time_offset)
{
    enum { COUNT_WORD = 2, TIME_AFTER_CHAIN = 2 }; /* the pid and tid lie between */
    const uint64_t *words = (const uint64_t *)record;
    size_t count = record->size / sizeof *words, time = count;
    if (record->type == PERF_RECORD_SAMPLE)
        time = time_offset / sizeof *words;
    else if (record->type == RECORD_CALLCHAIN_DEFERRED && count > COUNT_WORD && words[COUNT_WORD] < count)
        time = COUNT_WORD + words[COUNT_WORD] + TIME_AFTER_CHAIN;
    if (time < count)
        take_words(search, record, words[time]);
}

void addresses_find(const struct perf_data *data, const struct rangemap *code, struct sampled_addresses *out)
{
    const struct range_entry *first = rangemap_from(code, 0), *last = rangemap_before(code, UINT64_MAX);
    if (!first)
        return;
    struct address_search search = {code, {first->range.start, last->range.end}, out, {0}};
    const struct perf_event_header *record = NULL;
    while ((record = perf_data_next(data, record)))
        if (record->type == RECORD_CALLCHAIN_DEFERRED && record->size > sizeof *record)
            must(hashmap_put(&search.deferred,
                             (struct hashmap_entry){*(const uint64_t *)(record + 1), {(void *)record}}));
    while ((record = perf_data_next(data, record)))
        take_at_own_time(&search, record, data->time_offset);
    hashmap_free(&search.deferred);
    vec_sort(out, compare_leading_u64);
}
