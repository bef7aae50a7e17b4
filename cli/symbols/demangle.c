#include "cli/symbols/demangle.h"

#include "cli/terminal.h"
#include "hash.h"
#include "name.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    /* The demangler takes up to 300 bytes of stack for each byte of a symbol. */
    LONGEST_SYMBOL = 16 << 10,
    /* Back references let a short symbol stand for gigabytes. */
    LONGEST_TEXT = 256 << 10,
};

struct demangling {
    struct bytes text;
    jmp_buf full;
};

static void take_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    must(vec_append(&demangling->text, piece, size));
    if (demangling->text.count > LONGEST_TEXT)
        longjmp(demangling->full, 1);
}

/* Leaves `text` empty if the symbol is not mangled. This form of the C++ demangler allocates nothing. */
static void demangle_cxx(struct demangling *demangling, const char *symbol, int options)
{
    if (setjmp(demangling->full))
        return;
    if (!cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, take_piece, demangling))
        demangling->text.count = 0;
}

/* Names that differ only beyond the limit must stay apart. */
static void shorten(struct bytes *text)
{
    enum { KEPT = NAME_LIMIT - sizeof "...#12345678@plt" };
    if (text->count <= NAME_LIMIT - sizeof "@plt")
        return;
    uint32_t hash = hash_bytes(text->items, text->count);
    text->count = KEPT;
    must(bytes_printf(text, "...#%08x", hash));
}

static char *demangle(const char *name, int options)
{
    const char *suffix = name + strcspn(name, "@");
    char *symbol = must_have(strndup(name, suffix - name));
    /* Rust's older symbols are valid as C++ too. */
    char *rust = rust_demangle(symbol, DMGL_ANSI);
    struct demangling demangling = {0};
    if (!rust && strlen(symbol) <= LONGEST_SYMBOL) {
        /* A compiler's copy, such as "_Z5parsei.cold", is the same function. */
        char *original =
            must_have(strndup(symbol, *symbol == '_' && symbol[1] == 'Z' ? strcspn(symbol, ".") : SIZE_MAX));
        demangle_cxx(&demangling, original, options | DMGL_ANSI);
        free(original);
    }
    struct bytes *text = &demangling.text;
    if (!text->count)
        must(bytes_printf(text, "%s", rust ?: symbol));
    shorten(text);
    must(bytes_printf(text, "%s%c", strcmp(suffix, "@plt") == 0 ? suffix : "", '\0'));
    char *clean = clean_text((char *)text->items);
    vec_free(text);
    free(rust);
    free(symbol);
    return clean;
}

char *symbol_readable(const char *name)
{
    return demangle(name, 0);
}

char *symbol_signature(const char *name)
{
    return demangle(name, DMGL_PARAMS | DMGL_RET_DROP);
}
