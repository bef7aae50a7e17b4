/* The scanner's only calls to Capstone.
 * Nothing that goes into a fingerprint may come from here: Capstone's versions disagree. */
#include "meanings.h"

#include <errno.h>

int meanings_open(struct meanings *meanings, const struct isa *isa)
{
    cs_err error = cs_open(isa->capstone_arch, isa->capstone_mode, &meanings->handle);
    if (error)
        return error == CS_ERR_MEM ? -ENOMEM : -ENOTSUP;
    cs_option(meanings->handle, CS_OPT_DETAIL, CS_OPT_ON);
    meanings->scratch = cs_malloc(meanings->handle);
    return meanings->scratch ? 0 : -ENOMEM;
}

void meanings_close(struct meanings *meanings)
{
    if (meanings->scratch)
        cs_free(meanings->scratch, 1);
    if (meanings->handle)
        cs_close(&meanings->handle);
}

struct meaning meanings_ask(struct meanings *meanings, const struct isa *isa, const uint8_t *bytes,
                            size_t size)
{
    uint64_t address = 0;
    if (!cs_disasm_iter(meanings->handle, &bytes, &size, &address, meanings->scratch) || size)
        return (struct meaning){0};
    struct meaning meaning = {
        .known = true,
        .privileged = cs_insn_group(meanings->handle, meanings->scratch, CS_GRP_PRIVILEGE),
    };
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (cs_regs_access(meanings->handle, meanings->scratch, read, &read_count, written, &written_count))
        return meaning;
    for (unsigned i = 0; i < written_count; i++) {
        int number = isa->register_number(written[i]);
        if (number >= 0)
            meaning.writes |= UINT32_C(1) << number;
    }
    return meaning;
}
