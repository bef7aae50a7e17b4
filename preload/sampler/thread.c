/* The hooks that start sampling in each new thread, and its end. */
#include "sampler.h"

#include "preload/engine/part.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <threads.h>

/* Covers libc's frames above a thread's first function. */
enum { ENTRY_FRAMES_SIZE = 1024 };

/* It travels in the new thread's signal stack, so that nothing is allocated. */
struct launch {
    union {
        void *(*posix)(void *);
        thrd_start_t c11;
    };
    void *argument;
    bool blocks;
};

static THREAD_LOCAL uint64_t stack_top;
static pthread_key_t end_key;
static bool have_key;

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(pthread_key_create);
DECLARE_NEXT(pthread_setspecific);
DECLARE_NEXT(thrd_create);

uint64_t thread_stack_top(void)
{
    return stack_top;
}

static void end_thread(void *unused)
{
    (void)unused;
    timer_end();
    altstack_end();
}

static void begin_thread(void *altstack, uint64_t top, bool blocks)
{
    int host_errno = errno;
    stack_top = top;
    if (have_key)
        NEXT(pthread_setspecific)(end_key, altstack);
    altstack_begin(altstack);
    timer_begin(blocks);
    errno = host_errno;
}

/* Before glibc 2.34 the threads library may come late, or never. The process has one thread until then. */
static bool make_key(void)
{
    if (!have_key && NEXT(pthread_key_create))
        have_key = !NEXT(pthread_key_create)(&end_key, end_thread);
    return have_key;
}

void thread_adopt(void)
{
    make_key();
    void *altstack = altstack_map();
    /* The kernel puts these bytes above the main thread's frames. */
    if (altstack)
        begin_thread(altstack, getauxval(AT_RANDOM), false);
    else
        outbox_count_drops(DROP_THREAD, 1);
}

/* Not inlined, so that its callers end in a tail call and show in no stack. */
__attribute__((noinline)) static void enter(struct launch *launch)
{
    begin_thread(launch, (uint64_t)__builtin_frame_address(0) + ENTRY_FRAMES_SIZE, launch->blocks);
}

static void *run_posix(void *memory)
{
    struct launch launch = *(struct launch *)memory;
    enter(memory);
    return launch.posix(launch.argument);
}

static int run_c11(void *memory)
{
    struct launch launch = *(struct launch *)memory;
    enter(memory);
    return launch.c11(launch.argument);
}

/* NULL if the new thread is not to be sampled. Another library's constructor may come before ours. */
static struct launch *prepare_launch(void *argument)
{
    if (engine_owns_thread())
        return NULL;
    engine_safe_moment();
    if (!sampler_start())
        return NULL;
    struct launch *launch = make_key() ? altstack_map() : NULL;
    if (!launch) {
        outbox_count_drops(DROP_THREAD, 1);
        return NULL;
    }
    timer_follow(NULL);
    launch->argument = argument;
    launch->blocks = timer_hides_block(action_signal());
    return launch;
}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                        void *argument)
{
    if (!NEXT(pthread_create))
        return EAGAIN; /* a weak reference found us, and no threads library */
    struct launch *launch = prepare_launch(argument);
    if (!launch)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    launch->posix = routine;
    int error = NEXT(pthread_create)(thread, attributes, run_posix, launch);
    if (error)
        altstack_unmap(launch);
    return error;
}

HOOK int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct launch *launch = prepare_launch(argument);
    if (!launch)
        return NEXT(thrd_create)(thread, routine, argument);
    launch->c11 = routine;
    int result = NEXT(thrd_create)(thread, run_c11, launch);
    if (result != thrd_success)
        altstack_unmap(launch);
    return result;
}
