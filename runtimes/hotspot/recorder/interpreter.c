#include "runtimes/hotspot/recorder/interpreter.h"

#include "runtimes/hotspot/recorder/machine.h"

enum { LARGEST_INTERPRETER = 4 << 20 }; /* it takes 0.1 MiB */

static void add_if_entry(struct jvm_interpreter *interpreter, const struct jvm_layout *layout,
                         struct code codelet)
{
    static const char entry[] = "method entry point";
    char description[sizeof entry];
    jvm_read_text(layout->target, jvm_field_in(codelet, layout->codelet_description), description,
                  sizeof description);
    if (strcmp(description, entry) == 0)
        vec_push(&interpreter->entries,
                 (struct jvm_entry_codelet){code_range(codelet), jvm_find_link(codelet)});
}

bool jvm_interpreter_open(struct jvm_interpreter *interpreter, const struct jvm_layout *layout)
{
    uint64_t queue = jvm_read(layout, 0, layout->interpreter);
    uint64_t start = jvm_read(layout, queue, layout->queue_buffer),
             size = jvm_read(layout, queue, layout->queue_end);
    uint8_t *bytes = size && size <= LARGEST_INTERPRETER ? mem_alloc(size) : NULL;
    bool is_read = bytes && target_read_all(layout->target, start, bytes, size);
    for (size_t at = 0, step; is_read && at < size; at += step) {
        step = jvm_field_in((struct code){.bytes = bytes + at, .size = size - at}, layout->codelet_size);
        if (!step || step > size - at)
            break;
        add_if_entry(interpreter, layout, (struct code){start + at, bytes + at, step});
    }
    mem_free(bytes);
    interpreter->code = (struct range){start, is_read ? start + size : start};
    return is_read;
}

const struct jvm_entry_codelet *jvm_interpreter_entry(const struct jvm_interpreter *interpreter,
                                                      uint64_t address)
{
    vec_each (entry, &interpreter->entries)
        if (range_holds(entry->code, address))
            return entry;
    return NULL;
}
