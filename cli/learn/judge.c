/* The truth is known only at the sites. */
#include "cli/learn/judge.h"

#include "cli/terminal.h"

static bool locate(void *context, uint64_t record, uint64_t start, struct code_piece *piece)
{
    (void)record;
    const struct trial *trial = context;
    const struct range_entry *entry =
        rangemap_overlap(&trial->pieces, (struct range){start, start + START_SLACK});
    if (entry)
        *piece = (struct code_piece){entry->range, entry->number == entry->range.start};
    return entry;
}

void judge_find(struct record_finder *finder, struct trial *trial, const struct name_path *paths,
                size_t count)
{
    *finder = (struct record_finder){&trial->memory.target, paths, count, locate, .context = trial};
    rangemap_each (entry, &trial->pieces, ALL_ADDRESSES)
        finder_add_code(finder, entry->range);
    for (int rounds = finder_steps_back(finder) ? 2 : 1; rounds; rounds--) {
        finder->claims.count = 0;
        vec_each (run, &trial->memory.runs)
            if (run->may_have_records)
                finder_read(finder, code_range(run->code));
    }
    rangemap_each (entry, &trial->pieces, ALL_ADDRESSES)
        if (entry->number == entry->range.start)
            finder_try_code(finder, entry->range.start);
}

int judge_function_of(const struct trial *trial, const struct claim *claim, const struct intern *texts)
{
    return calibration_find(&trial->calibration, intern_key(texts, claim->name, NULL), false);
}

static const struct claim *claim_at(const struct rangemap *winners, const struct site *site)
{
    const struct range_entry *entry = rangemap_at(winners, site->address);
    if (entry)
        return entry->pointer;
    entry = rangemap_at(winners, site->entry);
    const struct claim *claim = entry ? entry->pointer : NULL;
    return claim && claim->kind == CLAIM_FUNCTION ? claim : NULL;
}

enum site_verdict { SITE_UNNAMED, SITE_RIGHT, SITE_WRONG, SITE_VERDICTS };

static enum site_verdict judge_site(const struct trial *trial, const struct site *site,
                                    const struct claim *claim, const struct intern *texts)
{
    const struct calibration *calibration = &trial->calibration;
    if (!claim || strstr(intern_key(texts, claim->name, NULL), calibration->main))
        return SITE_UNNAMED;
    int number = judge_function_of(trial, claim, texts);
    if (number < 0)
        return SITE_WRONG;
    const struct calibration_function *named = &calibration->functions[number];
    const char *scope = claim->scope == NO_ID ? NULL : intern_key(texts, claim->scope, NULL);
    if (scope && calibration_find(calibration, scope, true) != (named->has_class ? number : -1))
        return SITE_WRONG;
    if (number == (int)site->function)
        return SITE_RIGHT;
    return named->has_callee && named->callee == site->function ? SITE_UNNAMED : SITE_WRONG;
}

struct accuracy judge_claims(const struct trial *trial, struct claims *claims, const struct intern *texts)
{
    struct accuracy accuracy = {0};
    struct rangemap winners = {0};
    claims_vote(claims);
    vec_each (claim, claims)
        if (!claim->is_vetoed && claim->kind != CLAIM_INSIDE)
            must(rangemap_assign(&winners, (struct range_entry){claim->range, .pointer = claim}));
    rangemap_each (entry, &winners, ALL_ADDRESSES)
        accuracy.others += judge_function_of(trial, entry->pointer, texts) < 0;
    unsigned counts[CALIBRATION_FUNCTIONS][SITE_VERDICTS] = {0};
    vec_each (site, &trial->sites)
        counts[site->function][judge_site(trial, site, claim_at(&winners, site), texts)]++;
    for (size_t i = 0; i < CALIBRATION_FUNCTIONS; i++) {
        unsigned right = counts[i][SITE_WRONG] ? 0 : counts[i][SITE_RIGHT];
        unsigned all = counts[i][SITE_UNNAMED] + counts[i][SITE_RIGHT] + counts[i][SITE_WRONG];
        accuracy.compiled += all > 0;
        accuracy.right += right > 0;
        accuracy.wrong += counts[i][SITE_WRONG] > 0;
        accuracy.covered += (double)right / MAX(all, 1);
    }
    rangemap_free(&winners);
    return accuracy;
}
