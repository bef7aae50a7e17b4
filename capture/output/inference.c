/* A record votes once for each occupant of its address, so that one which a runtime has freed but not cleared
 * cannot name the next. */
#include "capture/output/inference.h"

#include "capture/learned/build_id.h"
#include "capture/output/throttle.h"
#include "hash.h"
#include "os/log.h"

enum {
    /* Bytes that a pass reads. Each MiB takes about half a millisecond. */
    PASS_BUDGET = 48 << 20,
    LAST_BUDGET = 384 << 20,
    /* For each unit of work, this much rest: a worker takes its time from the host's cores. */
    RECORDER_REST = 2,
    WORKER_REST = 30,
    BUSIEST = 20,       /* threads for each core */
    IDLE_DOUBLING = 16, /* the rest doubles after this many passes that name nothing */
    MOST_DOUBLINGS = 5,
    COMPARED_BYTES = 32,
    PATCHED_BYTES = 10,
    /* A range with a longer stretch of no code is garbage, or leaps over code that is not its own. */
    LARGEST_HOLE = 512,
    SPARE_VOTES = 1 << 16,
};

/* The host may wait for a last chance, so those keep a worker's pace, but may run ahead of it by this much.
 */
#define LONGEST_DEBT (10 * SECOND)

/* It is dated by the stamp of the code that it was for, not by the clock: the next occupant's stamp is
 * backdated, and may well lie before the moment of the vote. */
union vote {
    uint64_t number;
    struct {
        uint64_t microsecond : 47, has_lost : 1, name : 16;
    };
};

static struct records *records_of(const struct inference *inference)
{
    return inference->naming->records;
}

static const struct range_entry *piece_near(const struct inference *inference, uint64_t start)
{
    return rangemap_overlap(&records_of(inference)->table.pieces, (struct range){start, start + START_SLACK});
}

static uint64_t vote_key(uint64_t record, uint64_t start)
{
    return hash_bytes((uint64_t[]){record, start}, 2 * sizeof record);
}

static bool is_younger(const struct piece *piece, union vote vote)
{
    return piece->stamp / MICROSECOND > vote.microsecond;
}

static bool locate(void *context, uint64_t record, uint64_t start, struct code_piece *found)
{
    const struct inference *inference = context;
    const struct range_entry *entry = piece_near(inference, start);
    const struct piece *piece = entry ? entry->pointer : NULL;
    if (!piece || piece->function->namer > NAMED_BY_INFERENCE)
        return false;
    *found = (struct code_piece){entry->range, piece->role == JITDUMP_ENTRY};
    const struct hashmap_entry *used = hashmap_find(&inference->used, vote_key(record, start));
    union vote vote = {used ? used->number : 0};
    return !used ||
           (piece->function->namer == NAMED_BY_SCANNER && (!vote.has_lost || is_younger(piece, vote)));
}

/* Whether the tracker has seen what the host has there now, but for a patch. */
static bool is_current(const struct records *records, struct range range)
{
    uint8_t host[COMPARED_BYTES], known[COMPARED_BYTES];
    size_t size = range_size(range), changed = 0;
    if (!target_read_all(records->target, range.start, host, size))
        return false;
    tracker_read(records->tracker, range, known);
    for (size_t i = 0; i < size; i++)
        changed += host[i] != known[i];
    return changed <= PATCHED_BYTES;
}

static union vote vote_of(const struct inference *inference, const struct claim *claim)
{
    const struct range_entry *entry = piece_near(inference, claim->range.start);
    uint64_t stamp = entry ? ((const struct piece *)entry->pointer)->stamp : 0;
    const char *name = intern_key(&inference->finder.texts, claim->name, NULL);
    return (union vote){.microsecond = stamp / MICROSECOND,
                        .has_lost = claim->is_vetoed,
                        .name = hash_bytes(name, strlen(name))};
}

static bool may_vote(const struct inference *inference, const struct claim *claim)
{
    const struct records *records = records_of(inference);
    struct range range = claim->range;
    const struct hashmap_entry *used = hashmap_find(&inference->used, vote_key(claim->record, range.start));
    union vote earlier = {used ? used->number : 0};
    if (used && earlier.name == vote_of(inference, claim).name &&
        is_younger(piece_near(inference, range.start)->pointer, earlier))
        return false;
    uint64_t covered = range.start;
    rangemap_each (entry, &records->table.pieces, range) {
        if (((const struct piece *)entry->pointer)->function->namer > NAMED_BY_INFERENCE ||
            entry->range.start > covered + LARGEST_HOLE)
            return false;
        covered = entry->range.end;
    }
    size_t size = MIN(range_size(range), COMPARED_BYTES);
    return is_current(records, (struct range){range.start, range.start + size}) &&
           is_current(records, (struct range){range.end - size, range.end});
}

/* Whether `spelled` is `name`, perhaps with a scope. */
static bool spells(const char *spelled, const char *name)
{
    size_t size = strlen(name), end = strlen(spelled) - strlen(INFERRED_MARK);
    return name_is_inferred(spelled) && end >= size && !memcmp(spelled + end - size, name, size) &&
           (end == size || spelled[end - size - 1] == '.');
}

/* Gives the names that code already has under `claim` a vote, each piece once. */
static void add_held(struct inference *inference, struct claim claim, struct hashmap *added)
{
    struct record_finder *finder = &inference->finder;
    rangemap_each (entry, &records_of(inference)->table.pieces, claim.range) {
        const struct function *function = ((const struct piece *)entry->pointer)->function;
        if (function->namer != NAMED_BY_INFERENCE || hashmap_find(added, entry->range.start) ||
            spells(function->name, intern_key(&finder->texts, claim.name, NULL)) ||
            !hashmap_add(added, entry->range.start))
            continue;
        uint32_t name = intern_put(&finder->texts, function->name, strlen(function->name));
        vec_push(&finder->claims, ((struct claim){entry->range, .name = name, .kind = CLAIM_HELD}));
    }
}

/* With NULL, the scanner names it again. */
static void rename_function(struct function *function, char *name)
{
    mem_free(function->name);
    function->name = name;
    function->namer = name ? NAMED_BY_INFERENCE : NAMED_BY_SCANNER;
    function->version++;
}

static bool has_all_of(const struct range_entry *entry, const struct claim *claim)
{
    return entry->range.start <= claim->range.start && entry->range.end >= claim->range.end;
}

/* Returns whether any code got a name. */
static bool grant(struct inference *inference, const struct claim *claim)
{
    const struct intern *texts = &inference->finder.texts;
    const struct range_entry *entry = piece_near(inference, claim->range.start);
    struct function *function = entry ? ((struct piece *)entry->pointer)->function : NULL;
    if (!function || (function->namer != NAMED_BY_SCANNER &&
                      (claim->kind != CLAIM_EXACT || (function->is_reported && has_all_of(entry, claim)))))
        return false;
    bool has_scope = claim->scope != NO_ID;
    struct bytes spelled = {0}, name = {0};
    int error = bytes_printf(&spelled, "%s%s%s" INFERRED_MARK,
                             has_scope ? (const char *)intern_key(texts, claim->scope, NULL) : "",
                             has_scope ? "." : "", (const char *)intern_key(texts, claim->name, NULL))
                    ?: name_clean(&name, (struct text){(const char *)spelled.items, spelled.count});
    if (!error && claim->kind == CLAIM_EXACT)
        reports_take_hint(inference->reports, claim->range, (const char *)name.items, NAMED_BY_INFERENCE);
    else if (!error)
        rename_function(function, mem_copy(name.items, name.count));
    vec_free(&spelled);
    vec_free(&name);
    return !error;
}

static void hold_vote(struct inference *inference)
{
    struct claims *claims = &inference->finder.claims;
    size_t count = 0;
    vec_each (claim, claims)
        if (may_vote(inference, claim))
            claims->items[count++] = *claim;
    claims->count = count;
    struct hashmap added = {0};
    for (size_t i = 0; i < count; i++)
        add_held(inference, claims->items[i], &added);
    hashmap_free(&added);
    claims_vote(claims);
}

/* Returns whether any code got a name. */
static bool apply_claims(struct inference *inference)
{
    struct record_finder *finder = &inference->finder;
    struct records *records = records_of(inference);
    bool has_named = false, has_renamed = false;
    hold_vote(inference);
    vec_each (claim, &finder->claims) {
        struct piece *held =
            claim->kind == CLAIM_HELD ? codetable_exact(&records->table, claim->range) : NULL;
        if (held && claim->is_vetoed)
            rename_function(held->function, NULL);
        has_renamed |= held || claim->kind == CLAIM_FUNCTION;
    }
    vec_each (claim, &finder->claims) {
        if (claim->kind != CLAIM_EXACT && claim->kind != CLAIM_FUNCTION)
            continue;
        hashmap_put(&inference->used, (struct hashmap_entry){vote_key(claim->record, claim->range.start),
                                                             .number = vote_of(inference, claim).number});
        if (!claim->is_vetoed && grant(inference, claim)) {
            has_named = true;
            rounds_note_record(&inference->rounds, claim->record);
            rounds_note_record(&inference->rounds, claim->origin);
        }
    }
    if (has_renamed)
        naming_write_renamed(inference->naming);
    vec_free(&finder->claims);
    intern_free(&finder->texts);
    return has_named;
}

static void run_pass(struct inference *inference, bool last_chance)
{
    struct record_finder *finder = &inference->finder;
    const struct rangemap *pieces = &records_of(inference)->table.pieces;
    if (inference->used.count > 8 * pieces->count + SPARE_VOTES)
        hashmap_free(&inference->used);
    finder->areas.count = 0;
    bool starts_at_code = finder_has_anchor(finder, ANCHOR_CODE);
    rangemap_each (entry, pieces, ALL_ADDRESSES) {
        const struct piece *piece = entry->pointer;
        finder_add_code(finder, entry->range);
        if (starts_at_code && piece->role == JITDUMP_ENTRY && piece->function->namer == NAMED_BY_SCANNER)
            finder_try_code(finder, entry->range.start);
    }
    inference->is_due = last_chance ? !rounds_finish(&inference->rounds, finder, LAST_BUDGET)
                                    : !rounds_pass(&inference->rounds, finder, PASS_BUDGET);
    if (!inference->is_due)
        hashmap_free(&finder->wanted);
    inference->idle_passes = apply_claims(inference) ? 0 : inference->idle_passes + 1;
}

static void run_paced(struct inference *inference, bool last_chance)
{
    struct target *target = records_of(inference)->target;
    uint64_t begun = throttle_begin(target), started = target_now(target);
    run_pass(inference, last_chance);
    uint64_t work = MAX(throttle_begin(target), begun) - begun, ended = target_now(target);
    log_debug("a search for learned records took %lu us; %zu have been found", work / MICROSECOND,
              inference->used.count);
    /* On a busy machine the host waits for a core as we do. */
    uint64_t rest = MIN(ended - started, BUSIEST * work) * (target->is_self ? WORKER_REST : RECORDER_REST);
    if (last_chance)
        inference->paid_until = MAX(inference->paid_until, ended) + work * WORKER_REST;
    else
        inference->next_pass = ended + (rest << MIN(inference->idle_passes / IDLE_DOUBLING, MOST_DOUBLINGS));
}

/* Another JIT in the process may have come before the runtime is loaded, so it asks again, ever more seldom.
 */
static void find_fitting(struct inference *inference)
{
    const struct learned_files *files = &inference->naming->hints->learned;
    struct target *target = records_of(inference)->target;
    const struct learned_object *missing = NULL;
    inference->next_check = 2 * inference->found + 1;
    vec_each (file, files) {
        if ((missing = object_find_missing(target, &file->learned)))
            continue;
        inference->learned = file->learned;
        inference->finder = (struct record_finder){
            target, inference->learned.paths, inference->learned.path_count, locate, .context = inference};
        rounds_restart(&inference->rounds, &inference->finder);
        return;
    }
    if (missing && !inference->has_warned)
        log_warn("%s was learned from %s with the build id %s, which process %d has not loaded: run 'jitspy "
                 "learn' on its runtime",
                 learned_file_path(&files->items[files->count - 1]), missing->name, missing->build_id,
                 target->own_pid);
    inference->has_warned |= missing != NULL;
}

void inference_note_code(struct inference *inference)
{
    inference->found++;
    inference->is_due = true;
    rounds_restart(&inference->rounds, &inference->finder);
}

uint64_t inference_step(struct inference *inference, uint64_t now, bool last_chance)
{
    const struct followed_hints *hints = inference->naming->hints;
    if (inference->version != hints->learned_version) {
        inference_free(inference);
        *inference = (struct inference){inference->naming, inference->reports, .found = inference->found,
                                        .version = hints->learned_version, .is_due = inference->found};
    }
    if (!inference->is_due || !hints->learned.count)
        return NEVER;
    if (!inference->finder.paths && inference->found >= inference->next_check)
        find_fitting(inference);
    if (!inference->finder.paths)
        return NEVER;
    if (last_chance ? now + LONGEST_DEBT >= inference->paid_until : now >= inference->next_pass)
        run_paced(inference, last_chance);
    return inference->is_due ? inference->next_pass : NEVER;
}

void inference_free(struct inference *inference)
{
    finder_free(&inference->finder);
    rounds_free(&inference->rounds);
    hashmap_free(&inference->used);
}
