/* Each is in one piece. */
#include "runtimes/v8/recorder/draft.h"

#include "runtimes/v8/positions.h"

void v8_draft_begin(struct bytes *draft, enum v8_message_kind kind, const void *head, size_t size)
{
    struct v8_piece piece = {.is_first = true, .is_last = true};
    draft->count = 0;
    vec_append(draft, &piece, sizeof piece);
    vec_push(draft, kind);
    vec_append(draft, head, size);
}

void v8_draft_put_part(struct bytes *draft, const void *bytes, uint32_t size)
{
    vec_append(draft, &size, sizeof size);
    vec_append(draft, bytes, size);
}

void v8_draft_put_number(struct bytes *draft, uint64_t number)
{
    uint8_t bytes[V8_LONGEST_NUMBER];
    vec_append(draft, bytes, v8_write_number(bytes, number));
}

void v8_draft_deliver(const struct bytes *draft, struct v8_catalog *catalog)
{
    v8_catalog_take(catalog, draft->items, draft->count);
}
