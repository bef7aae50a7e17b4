#include "runtimes/php/code_list.h"

void php_code_list_set_writing(struct php_code_list *list, bool is_writing)
{
    /* A writer that was killed has left it odd. */
    list->changes = (list->changes | 1) + (is_writing ? 2 : 1);
}

/* The index of the first that ends after `address`. */
static size_t index_from(const struct php_code_list *list, uint64_t address)
{
    size_t low = 0;
    for (size_t high = MIN((size_t)list->count, COUNT_OF(list->items)); low < high;) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void php_code_list_add(struct php_code_list *list, struct perfmap_line line)
{
    size_t index = index_from(list, line.range.start);
    if (index == COUNT_OF(list->items) || !is_function_range(line.range))
        return;
    struct php_code *code = &list->items[index];
    code->range = line.range;
    *(char *)mempcpy(code->name, line.name.at, MIN(line.name.size, sizeof code->name - 1)) = '\0';
    list->count = index + 1;
}

void php_code_list_look_up(const struct php_code_list *list, const struct code_question *question)
{
    struct range range;
    for (uint64_t at = 0; (range = unnamed_from(question, at)).end;) {
        uint32_t changes = list->changes;
        size_t index = index_from(list, range.start);
        if (index >= MIN((size_t)list->count, COUNT_OF(list->items)))
            return;
        struct php_code code = list->items[index];
        /* Pairs with the store in php_code_list_set_writing. */
        atomic_thread_fence(memory_order_acquire);
        if (changes % 2 || list->changes != changes || code.range.end <= range.start)
            return;
        code.name[sizeof code.name - 1] = '\0';
        at = code.range.start < range.end ? code.range.end : range.end;
        if (code.range.start < range.end)
            question->sink.take(question->sink.context,
                                &(struct reported_symbol){code.range, .name = code.name});
    }
}
