/* embeds LIBPYTHON SCRIPT: loads the interpreter as a plug-in host does, and runs the script's text. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) int run_script(void *library, const char *script);

int run_script(void *library, const char *script)
{
    void (*initialize)(void) = dlsym(library, "Py_Initialize");
    int (*run)(const char *, void *) = dlsym(library, "PyRun_SimpleStringFlags");
    initialize();
    return run(script, NULL) != 0;
}

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (library) {
        /* As a server that checks its configuration first. The second load gets another address. */
        uintptr_t code = (uintptr_t)dlsym(library, "Py_Initialize"), page = getpagesize();
        dlclose(dlopen(NULL, RTLD_NOW)); /* at which jitspy notices it */
        dlclose(library);
        (void)mmap((void *)(code / page * page), page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    }
    if (!library || run_script(library, argv[2])) {
        fprintf(stderr, "embeds: the script did not run\n");
        return 1;
    }
    return 0;
}
