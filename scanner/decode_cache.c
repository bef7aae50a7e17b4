/* The scanner's only calls to Capstone.
 * Nothing that goes into a fingerprint may come from here: Capstone's versions disagree. */
#include "decode_cache.h"

#include <errno.h>

int decode_cache_open(struct decode_cache *cache, const struct isa *isa)
{
    cache->isa = isa;
    cs_err error = cs_open(isa->capstone_arch, isa->capstone_mode, &cache->handle);
    if (error)
        return error == CS_ERR_MEM ? -ENOMEM : -ENOTSUP;
    cs_option(cache->handle, CS_OPT_DETAIL, CS_OPT_ON);
    cache->scratch = cs_malloc(cache->handle);
    return cache->scratch ? 0 : -ENOMEM;
}

void decode_cache_close(struct decode_cache *cache)
{
    if (cache->scratch)
        cs_free(cache->scratch, 1);
    if (cache->handle)
        cs_close(&cache->handle);
}

struct insn_info decode_cache_ask(struct decode_cache *cache, const uint8_t *bytes, size_t size)
{
    uint64_t address = 0;
    if (!cs_disasm_iter(cache->handle, &bytes, &size, &address, cache->scratch) || size)
        return (struct insn_info){0};
    struct insn_info info = {
        .known = true,
        .privileged = cs_insn_group(cache->handle, cache->scratch, CS_GRP_PRIVILEGE),
    };
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (cs_regs_access(cache->handle, cache->scratch, read, &read_count, written, &written_count))
        return info;
    for (unsigned i = 0; i < written_count; i++) {
        int number = cache->isa->register_number(written[i]);
        if (number >= 0)
            info.writes |= UINT32_C(1) << number;
    }
    return info;
}
