/* Embeds the Lua library that it is given: embeds LIBRARY SCRIPT. It calls the script's `visit` through a C
 * function of its own, in two threads and in a fork child. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *library;
static const char *script;

#define LUA(type, name, ...) ((type(*)(__VA_ARGS__))dlsym(library, name))

/* Lua 5.1 ignores the last two arguments. */
static void call(void *state, int arguments)
{
    int (*protected_call)(void *, int, int, int, long, void *) =
        dlsym(library, "lua_pcallk") ?: dlsym(library, "lua_pcall");
    if (protected_call(state, arguments, 0, 0, 0, NULL)) {
        puts(LUA(const char *, "lua_tolstring", void *, int, size_t *)(state, -1, NULL));
        exit(1);
    }
}

static int each_order(void *state)
{
    call(state, 0);
    return 0;
}

__attribute__((noinline)) static void *run_script(void *unused)
{
    void *state = LUA(void *, "luaL_newstate", void)();
    int (*load)(void *, const char *, const char *) =
        dlsym(library, "luaL_loadfilex") ?: dlsym(library, "luaL_loadfile");
    LUA(void, "luaL_openlibs", void *)(state);
    load(state, script, NULL);
    LUA(void, "lua_pushcclosure", void *, int (*)(void *), int)(state, each_order, 0);
    call(state, 1);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !(library = dlopen(argv[1], RTLD_NOW)))
        return 2;
    script = argv[2];
    pthread_t thread;
    pthread_create(&thread, NULL, run_script, NULL);
    run_script(NULL);
    pthread_join(thread, NULL);
    if (fork())
        wait(NULL);
    else
        run_script(NULL);
    return 0;
}
