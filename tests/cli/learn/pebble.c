/* A JIT for a language of its own, which tells nobody anything. It is built without symbols.
 *
 *     pebble LAYOUT SCRIPT
 *
 *     def NAME TIMES ... end    compiles a function, whose body runs that many times
 *     class NAME                the class of the next function
 *     mix NUMBER, call NAME     in a body
 *     run NAME MILLISECONDS     calls it for that much CPU time; with 0 for ever
 *     forget                    frees the last function's code, but leaves its record as it is
 *
 * LAYOUT says how it keeps names: see `layouts`. */
#include "tests/support/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum layout { POINTER, HEADER, OFFSET, BEHIND, NAMELESS, FICKLE, LAYOUTS };
static const char *const layouts[LAYOUTS] = {
    "pointer",  /* a record points to the code, and has its size */
    "header",   /* the word before the code points to the name */
    "offset",   /* a record has the code's start and end as 32-bit offsets */
    "behind",   /* only an array that the function points to has the code's address */
    "nameless", /* not at all */
    "fickle",   /* as "pointer", but from its second run on a tenth of the records have another's name */
};

struct symbol {
    uint32_t hash, length;
    char text[];
};

struct function {
    uint64_t *steps;
    struct symbol *name;
    const char *class;
};

struct record {
    struct function *function;
    uint64_t serial;
    uint8_t *code;
    uint32_t size, start, end;
};

enum { MOST_FUNCTIONS = 4096, WORD = 128, CODE_SIZE = 4 << 20, HEADER_SIZE = 16 };

/* The compiler's own table holds nothing that leads anywhere. */
static struct {
    uint32_t hash, scrambled_offset;
} table[MOST_FUNCTIONS];
static size_t count;
static uint8_t *memory;
static enum layout layout;
static bool lies;
static FILE *script;
static void *volatile kept;

static uint32_t hash_of(const char *word)
{
    uint32_t hash = 2166136261;
    while (*word)
        hash = (hash ^ (uint8_t)*word++) * 16777619;
    return hash;
}

static bool next_word(char *word)
{
    return fscanf(script, "%127s", word) == 1;
}

static uint32_t next_number(void)
{
    char word[WORD];
    MUST(next_word(word));
    return strtoul(word, NULL, 10);
}

static uint8_t *next_function(void)
{
    char word[WORD];
    MUST(next_word(word));
    for (size_t i = count; i--;)
        if (table[i].hash == hash_of(word))
            return memory + ~table[i].scrambled_offset;
    printf("pebble: no function %s\n", word);
    exit(3);
}

#define PUT(out, text) ((uint8_t *)mempcpy(out, text, sizeof(text) - 1))

static uint8_t *put_number(uint8_t *out, uint32_t number)
{
    return mempcpy(out, &number, sizeof number);
}

static uint8_t *compile_body(uint8_t *at)
{
    at = PUT(at, "\x55\x48\x89\xe5\x53\x53\x89\xf8\xbb"); /* a frame; mov eax, edi; mov ebx, times */
    uint8_t *loop = at = put_number(at, next_number());
    for (char word[WORD]; next_word(word) && strcmp(word, "end") != 0;) {
        if (!strcmp(word, "mix")) {
            at = put_number(PUT(at, "\x8d\x04\x40\x35"), next_number()); /* times 3; xor */
        } else {
            at = PUT(at, "\x89\xc7\xe8"); /* mov edi, eax; call */
            at = put_number(at, next_function() - (at + 4));
        }
    }
    at = PUT(at, "\xff\xcb\x0f\x85"); /* dec ebx; jnz loop */
    return PUT(put_number(at, loop - (at + 4)), "\x5b\x5b\x5d\xc3");
}

/* Other allocations come between those of a real runtime, too. */
static void *allocate(size_t size)
{
    static uint32_t random = 1;
    kept = malloc(16 + (random = random * 1103515245 + 12345) / 65536 % 700);
    MUST((kept = calloc(1, size)));
    return kept;
}

static void keep_name(const char *name, const char *class, uint8_t *code, const uint8_t *end)
{
    static struct function *last;
    struct function *function = allocate(sizeof *function);
    struct record *record = allocate(sizeof *record);
    function->name = allocate(sizeof *function->name + strlen(name) + 1);
    *function->name = (struct symbol){hash_of(name), strlen(name)};
    memcpy(function->name->text, name, strlen(name));
    function->name->text[strlen(name)] = '*';
    function->class = *class ? memcpy(allocate(strlen(class) + 1), class, strlen(class)) : NULL;
    *record = (struct record){lies && count % 10 == 5 ? last : function, .serial = count};
    last = function;
    if (layout == POINTER || layout == FICKLE) {
        record->code = code;
        record->size = end - code;
    } else if (layout == OFFSET) {
        record->start = code - memory;
        record->end = end - memory;
    } else if (layout == HEADER) {
        memcpy(code - 8, (const void *)&function, 8);
    } else if (layout == BEHIND) {
        function->steps = allocate(4 * sizeof *function->steps);
        function->steps[2] = (uintptr_t)code;
    }
}

static void run(uint8_t *code, uint32_t milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); !milliseconds || clock() < end;)
        ((uint32_t(*)(uint32_t))code)(1);
}

int main(int argc, char **argv)
{
    MUST(argc == 3 && (script = fopen(argv[2], "r")));
    while (strcmp(layouts[layout], argv[1]) != 0)
        MUST(++layout < LAYOUTS);
    if (layout == FICKLE && !(lies = access("has-run", F_OK) == 0))
        MUST(fopen("has-run", "w"));
    memory = toy_map(CODE_SIZE, RWX);
    char word[WORD], name[WORD], class[WORD] = "";
    for (size_t used = 0, last = 0; next_word(word);) {
        if (!strcmp(word, "def")) {
            MUST(next_word(name) && count < MOST_FUNCTIONS);
            uint8_t *code = memory + (last = used) + HEADER_SIZE, *end = compile_body(code);
            table[count].hash = hash_of(name);
            table[count++].scrambled_offset = ~(uint32_t)(code - memory);
            keep_name(name, class, code, end);
            used = (end - memory + 15) & ~15;
            *class = '\0';
        } else if (!strcmp(word, "class")) {
            MUST(next_word(class));
        } else if (!strcmp(word, "forget")) {
            used = last;
        } else {
            uint8_t *code = next_function();
            run(code, next_number());
        }
    }
    return 0;
}
