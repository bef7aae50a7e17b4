/* Recognises LuaJIT in a host. */
#include "runtimes/luajit/luajit.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct luajit_runtime *luajit = image->state;
    luajit->code = image->code;
    *runtime = (struct walk_runtime){
        .language = "Lua", .tier = "trace", .folds_image = range_size(image->code) <= LARGEST_BARE_LUAJIT};
    return true;
}

static enum walk_result walk_luajit(struct walk *walk)
{
    return luajit_walk(walk->state, walk);
}

RUNTIME_WALKER(luajit, .symbol = "luaJIT_setmode", .state_size = sizeof(struct luajit_runtime),
               .attach = attach, .walk = walk_luajit);
