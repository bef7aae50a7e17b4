/* Recognises Lua 5 in a host. */
#include "runtimes/host.h"
#include "runtimes/lua/collector.h"
#include "runtimes/lua/lua.h"

enum { LARGEST_BARE_LUA = 384 << 10 }; /* it has up to 200 KiB of code; an image with more embeds it */

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct lua_runtime *lua = image->state;
    if (image->find(image, "luaJIT_setmode").start)
        return false;
    lua->code = image->code;
    lua->data = image->data;
    struct range allocating[] = {image->find(image, "lua_createtable"), image->find(image, "lua_pushlstring"),
                                 image->find(image, "lua_concat")};
    *runtime = (struct walk_runtime){
        .language = "Lua",
        .collector = lua_find_collector(image->read_code(image), allocating, COUNT_OF(allocating)),
        .folds_image = range_size(image->code) <= LARGEST_BARE_LUA};
    return true;
}

static enum walk_result walk_lua(struct walk *walk)
{
    return lua_walk(walk->state, walk);
}

RUNTIME_HOST(lua);
RUNTIME_WALKER(lua, .symbol = "lua_createtable", .state_size = sizeof(struct lua_runtime), .attach = attach,
               .walk = walk_lua);
