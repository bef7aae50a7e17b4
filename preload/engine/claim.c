/* A claim's way through the ring: packed by a host's thread, unpacked by the engine. */
#include "preload/engine/claim.h"

#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/ring.h"
#include "preload/os/sys.h"

#include <errno.h>
#include <string.h>

enum { LONGEST_NAME = 4096 };

/* Copies `size` bytes to `*end`, and returns where they went. */
static const void *pack(char **end, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    const void *copy = memcpy(*end, bytes, size);
    *end += size;
    return copy;
}

void claim_post(const struct claim *given)
{
    int saved = errno;
    if (!life_wake())
        return;
    engine_safe_moment();

    /* What does not fit is left out, the least needed first. The engine can read the code itself. */
    struct claim claim = *given;
    size_t name_size = claim.name ? strnlen(claim.name, LONGEST_NAME) : 0,
           size = sizeof claim + name_size + 1;
    size_t lines_size = claim.line_count * sizeof *claim.lines;
    if (size + claim.rules_size > RING_MAX_PAYLOAD)
        claim.rules = NULL, claim.rules_size = 0;
    size += claim.rules_size;
    if (size + lines_size + claim.files_size > RING_MAX_PAYLOAD)
        claim.lines = NULL, claim.files = NULL, claim.line_count = claim.files_size = lines_size = 0;
    size += lines_size + claim.files_size;
    if (range_size(claim.range) > RING_MAX_PAYLOAD - size)
        claim.code = NULL;
    size += claim.code ? range_size(claim.range) : 0;

    struct event *slot = post_begin(&(struct event){.kind = EVENT_CLAIM, .stamp = sys_now(), .size = size});
    if (slot) {
        struct claim *packed = event_payload(slot);
        char *end = (char *)(packed + 1);
        claim.lines = pack(&end, claim.lines, lines_size);
        claim.files = pack(&end, claim.files, claim.files_size);
        claim.rules = pack(&end, claim.rules, claim.rules_size);
        claim.code = pack(&end, claim.code, range_size(claim.range));
        claim.name = pack(&end, claim.name, name_size);
        *end = '\0';
        *packed = claim;
        post_end(slot);
    }
    errno = saved;
}
