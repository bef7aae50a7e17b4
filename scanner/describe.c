/* Words a function's name: its fingerprint, then what its code does.
 * docs/names.md lists the words. */
#include "describe.h"

#include "name.h"

/* Collects words in brackets. An error sticks. */
struct wording {
    struct bytes *out;
    size_t words;
    int error;
};

static void append(struct wording *wording, const char *text)
{
    if (!wording->error)
        wording->error = vec_append(wording->out, text, strlen(text));
}

static void add_word(struct wording *wording, const char *word)
{
    append(wording, wording->words++ ? " " : " [");
    append(wording, word);
}

/* A function may have several entries close to its start; a call to any other place in it is to a helper. */
static bool is_recursive(const struct listing *listing)
{
    enum { ENTRIES_WITHIN = 64 };
    vec_each (number, &listing->referrers) {
        const struct step *step = &listing->steps.items[*number];
        uint64_t offset = step->insn.target - listing->parts[0].address;
        if (step->insn.flow == FLOW_CALL && offset < ENTRIES_WITHIN && offset <= step->position)
            return true;
    }
    return false;
}

static void add_traits(struct wording *wording, const struct listing *listing)
{
    static const struct {
        uint16_t trait, unless;
        char word[8];
    } words[] = {
        {TRAIT_FLOAT, 0, "fp"},
        {TRAIT_VECTOR_128, TRAIT_VECTOR_256 | TRAIT_VECTOR_512 | TRAIT_VECTOR_SCALABLE, "simd128"},
        {TRAIT_VECTOR_256, TRAIT_VECTOR_512, "simd256"},
        {TRAIT_VECTOR_512, 0, "simd512"},
        {TRAIT_VECTOR_SCALABLE, 0, "sve"},
        {TRAIT_MATRIX, 0, "matrix"},
        {TRAIT_ATOMIC, 0, "atomic"},
        {TRAIT_SYSCALL, 0, "syscall"},
    };
    if (listing_is_stub(listing))
        add_word(wording, "stub");
    if (listing->has_loop)
        add_word(wording, "loop");
    if (is_recursive(listing))
        add_word(wording, "recursive");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (listing->traits & words[i].trait && !(listing->traits & words[i].unless))
            add_word(wording, words[i].word);
}

static void add_references(struct wording *wording, const struct references *references)
{
    for (size_t i = 0; i < references->callee_count; i++) {
        if (i)
            append(wording, ",");
        else
            add_word(wording, "calls:");
        append(wording, references->callees[i]);
    }
    if (references->string[0]) {
        add_word(wording, "\"");
        append(wording, references->string);
        append(wording, "\"");
    }
}

int describe(uint64_t fingerprint, const struct listing *listing, const struct references *references,
             const char *origin, struct bytes *out)
{
    struct wording wording = {.out = out};
    append(&wording, "jit_");
    wording.error = wording.error ?: text_put_hex(out, fingerprint, FINGERPRINT_DIGITS);
    if (listing) {
        add_traits(&wording, listing);
        add_references(&wording, references);
    }
    if (origin) {
        add_word(&wording, "from:");
        append(&wording, origin);
    }
    append(&wording, wording.words ? "]" : "");
    if (wording.error || vec_push(out, '\0'))
        return -ENOMEM;
    out->count--;
    return 0;
}
