/* Writes the messages of notes.h in the recorder, for a V8 whose host sends none. */
#pragma once

#include "runtimes/v8/recorder/catalog.h"

/* Replaces what `draft` held. */
void v8_draft_begin(struct bytes *draft, enum v8_message_kind kind, const void *head, size_t size);

void v8_draft_put_part(struct bytes *draft, const void *bytes, uint32_t size);

/* As for v8_read_number. */
void v8_draft_put_number(struct bytes *draft, uint64_t number);

void v8_draft_deliver(const struct bytes *draft, struct v8_catalog *catalog);
