/* What runtimes' parts tell the engine, on its way into the ring. */
#include "capture/packed_symbol.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/recorder.h"
#include "runtimes/host.h"

#include <errno.h>
#include <string.h>

void host_report(const struct reported_symbol *given)
{
    int saved = errno;
    if (!life_code_is_told())
        return;
    engine_safe_moment();
    struct reported_symbol symbol = *given;
    size_t size = symbol_fit(&symbol, RING_MAX_PAYLOAD);
    struct posting posting =
        post_begin(&(struct event){.kind = EVENT_SYMBOL, .stamp = sys_now(), .size = size});
    if (posting.slot) {
        symbol_pack(&symbol, event_payload(posting.slot));
        post_end(posting);
    }
    errno = saved;
}

bool host_is_recorded(void)
{
    return recorder_home() != HOME_NOWHERE && settings.recorder[0];
}

void host_note(const char *runtime, uint64_t stamp, const void *bytes, size_t size)
{
    int saved = errno;
    if (size > LARGEST_HOST_NOTE || !host_is_recorded() || !life_wake())
        return;
    size_t name_size = strlen(runtime) + 1;
    struct posting posting =
        post_begin(&(struct event){.kind = EVENT_NOTE, .stamp = stamp, .size = name_size + size});
    if (posting.slot) {
        memcpy(mempcpy(event_payload(posting.slot), runtime, name_size), bytes, size);
        post_end(posting);
    }
    errno = saved;
}
