/* Names the standard library's C functions in a stripped file, from the luaL_Reg arrays that register them.
 */
#include "runtimes/lua/objects.h"

#include <string.h>

enum {
    /* Lua alone has 6 KiB of data. A program with much more is searched at a cost that grows with it. */
    LARGEST_DATA_SEARCHED = 32 << 10,
    LARGEST_LIBRARY = 64,
    LONGEST_NAME = 24,
};

struct library_entry {
    uint64_t name, function;
};

/* An array does not say which library it is. A function that the manual gives to only one library does. */
static const struct {
    const char *function, *prefix;
} libraries[] = {
    {"gsub", "string."}, {"sort", "table."},       {"floor", "math."},      {"popen", "io."},
    {"getenv", "os."},   {"resume", "coroutine."}, {"traceback", "debug."}, {"codepoint", "utf8."},
    {"seek", "file:"},   {"lrotate", "bit32."},    {"loadlib", "package."},
};

static bool read_entry(struct walk *walk, const struct lua_runtime *lua, uint64_t address, char *name)
{
    struct library_entry entry;
    name[0] = '\0';
    return walk_read(walk, address, &entry, sizeof entry) && range_holds(lua->code, entry.function) &&
           walk_append(walk, name, entry.name, LONGEST_NAME) && name[0] &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")];
}

static const char *library_prefix(struct walk *walk, const struct lua_runtime *lua, uint64_t entry)
{
    char name[WALK_TEXT_SIZE];
    for (int direction = -1; direction <= 1; direction += 2) {
        for (int step = 0; step < LARGEST_LIBRARY; step++) {
            if (!read_entry(walk, lua, entry + sizeof(struct library_entry) * direction * step, name))
                break;
            for (size_t i = 0; i < COUNT_OF(libraries); i++)
                if (!strcmp(name, libraries[i].function))
                    return libraries[i].prefix;
        }
    }
    return "";
}

bool lua_builtin_name(struct walk *walk, const struct lua_runtime *lua, uint64_t function, char *name)
{
    size_t size = MIN(range_size(lua->data), (uint64_t)LARGEST_DATA_SEARCHED);
    for (struct walk_words data = walk_words(walk, align_up(lua->data.start, 8), size);
         walk_next_word(&data);) {
        uint64_t entry = data.address - offsetof(struct library_entry, function);
        if (data.value != function || !read_entry(walk, lua, entry, name))
            continue;
        name[0] = '\0';
        walk_append_text(name, library_prefix(walk, lua, entry));
        return walk_append(walk, name, walk_word(walk, entry), LONGEST_NAME);
    }
    return false;
}
