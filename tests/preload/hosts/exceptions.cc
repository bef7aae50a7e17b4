/* A C++ host: exceptions and cancellation unwind as ever, through its own unwinder. */
#include "tests/support/toy.h"

#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

struct Noisy {
    ~Noisy()
    {
        std::puts("unwound");
    }
};

static void compile_and_throw(unsigned id)
{
    Noisy noisy;
    toy_once(id);
    throw std::runtime_error("caught");
}

/* With a cancellation pending, only pause() may act on it: mmap and mprotect are no such points. */
static void *compile_while_cancelled(void *result)
{
    Noisy noisy;
    pthread_cancel(pthread_self());
    *static_cast<toy *>(result) = toy_flip(toy_map(MIB, RW), 1);
    std::printf("compiled\n");
    pause();
    return nullptr;
}

int main()
{
    std::puts("started");
    toy compiled = {};
    pthread_t thread;
    void *result;
    MUST(pthread_create(&thread, nullptr, compile_while_cancelled, &compiled) == 0);
    MUST(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && compiled.code);
    toy_run(compiled, 5);
    for (unsigned id = 2; id <= 4; id++) {
        try {
            compile_and_throw(id);
        } catch (const std::exception &error) {
            std::puts(error.what());
        }
    }
    void *frames[16];
    std::printf("%d frames\n", backtrace(frames, 16));
    for (const char *name : {"_Unwind_RaiseException", "backtrace"}) {
        Dl_info info;
        MUST(dladdr(dlsym(RTLD_DEFAULT, name), &info));
        std::printf("%s is in %s\n", name, info.dli_fname);
    }
}
