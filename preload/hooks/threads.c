/* The hooks that start sampling in each new thread. */
#include "preload/engine/part.h"
#include "preload/sampler/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(thrd_create);

static struct launch *prepare_launch(void *argument)
{
    if (engine_owns_thread())
        return NULL;
    engine_safe_moment();
    return thread_prepare(argument);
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
    int error = NEXT(pthread_create)(thread, attributes, thread_run_posix, launch);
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
    int result = NEXT(thrd_create)(thread, thread_run_c11, launch);
    if (result != thrd_success)
        altstack_unmap(launch);
    return result;
}
