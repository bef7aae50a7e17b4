/* embeds LIBPYTHON SCRIPT: loads the interpreter as a plug-in host does, and runs the script's text. */
#include <dlfcn.h>
#include <stdio.h>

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
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library || run_script(library, argv[2])) {
        fprintf(stderr, "embeds: the script did not run\n");
        return 1;
    }
    return 0;
}
