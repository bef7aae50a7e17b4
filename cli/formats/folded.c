/* Writes a line for each node of a call tree that has time of its own. */
#include "cli/formats/folded.h"

#include "cli/formats/escape.h"

#include <math.h>

static void put_path(FILE *out, const struct tree *tree, uint32_t id)
{
    uint32_t parent = tree->nodes.items[id].parent;
    if (parent) {
        put_path(out, tree, parent);
        putc(';', out);
    }
    put_folded(out, tree_label(tree, id)->name);
}

void folded_write(FILE *out, const struct tree *tree)
{
    struct amount all = tree->nodes.items[0].total[AFTER];
    uint64_t weight = 0;
    long long written = 0;
    for (uint32_t id = 0; (id = tree_next(tree, id, true));) {
        /* Rounding the running sum, not each line, keeps the total. */
        weight += tree->nodes.items[id].self[AFTER].weight;
        long long due = llround((double)weight / (double)all.weight * (double)all.samples);
        if (due == written)
            continue;
        put_path(out, tree, id);
        fprintf(out, " %lld\n", due - written);
        written = due;
    }
}
