/* A sort that allocates nothing: heapsort, behind a check for input that is sorted already. */
#include "vec.h"

struct heap {
    char *items;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

static bool before(const struct heap *heap, size_t a, size_t b)
{
    return heap->compare(heap->items + a * heap->item_size, heap->items + b * heap->item_size) < 0;
}

static void swap(const struct heap *heap, size_t a, size_t b)
{
    char *x = heap->items + a * heap->item_size, *y = heap->items + b * heap->item_size;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= heap->item_size; at += sizeof word) {
        memcpy(&word, x + at, sizeof word);
        memcpy(x + at, y + at, sizeof word);
        memcpy(y + at, &word, sizeof word);
    }
    for (; at < heap->item_size; at++) {
        char byte = x[at];
        x[at] = y[at];
        y[at] = byte;
    }
}

static void sift_down(const struct heap *heap, size_t root, size_t count)
{
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        if (child + 1 < count && before(heap, child, child + 1))
            child++;
        if (!before(heap, root, child))
            return;
        swap(heap, root, child);
    }
}

void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    struct heap heap = {items, item_size, compare};
    size_t sorted = 1;
    while (sorted < count && !before(&heap, sorted, sorted - 1))
        sorted++;
    if (sorted >= count)
        return;
    for (size_t root = count / 2; root-- > 0;)
        sift_down(&heap, root, count);
    while (--count > 0) {
        swap(&heap, 0, count);
        sift_down(&heap, 0, count);
    }
}

int compare_leading_u64(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

size_t first_from(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
