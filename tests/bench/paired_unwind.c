/* Linked into a copy of the command, which then unwinds each sample twice: as if no runtime helped, and as
 * usual. The file $PAIRED_LOG gets a line for each stack through generated code: the first link that differs,
 * or "same".
 *
 * SpiderMonkey has no adapter. Under PAIRED_DESCRIPTORS=1 the reference is the word behind each return
 * address, in which its release 102 states where the next one is. */
#include "cli/record/unwind/unwinder.h"
#include "cli/terminal.h"

enum { WORD = sizeof(uint64_t) };

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
const struct attached_runtimes *__real_process_advance(struct recorded_process *process, uint64_t stamp);
void __real_unwind_sample(struct recorded_process *process, const struct thread_sample *sample,
                          struct unwound_stack *stack);

static bool is_blind;

const struct attached_runtimes *__wrap_process_advance(struct recorded_process *process, uint64_t stamp)
{
    static const struct attached_runtimes none;
    const struct attached_runtimes *runtimes = __real_process_advance(process, stamp);
    return is_blind ? &none : runtimes;
}

static bool is_on_stack(const struct thread_sample *sample, uint64_t word)
{
    return word && (memmem(sample->stack.bytes, sample->stack.size, &word, WORD) ||
                    memmem(sample->other_stack.bytes, sample->other_stack.size, &word, WORD));
}

/* The next return address from `*index` on, or 0. Inlined frames repeat one, and an interpreter's has none.
 */
static uint64_t next_link(const struct thread_sample *sample, const struct unwound_stack *stack,
                          size_t *index)
{
    while (++*index < stack->count) {
        uint64_t address = stack->frames[*index].address;
        if (stack->stack_pointers[*index] != sample->registers[REGISTER_SP] && is_on_stack(sample, address) &&
            (address != stack->frames[*index - 1].address ||
             stack->stack_pointers[*index] != stack->stack_pointers[*index - 1]))
            return address;
    }
    return 0;
}

/* These return the index in `blind` of the first false caller, or 0. */
static size_t differs_from(struct recorded_process *process, const struct thread_sample *sample,
                           const struct unwound_stack *blind, const struct unwound_stack *helped)
{
    for (size_t i = 0, j = 0;;) {
        bool is_plumbing = helped->frames[j].is_plumbing;
        uint64_t found = next_link(sample, blind, &i), expected = next_link(sample, helped, &j);
        /* PyPy's adapter steps over a stub and the code that called it at once, as it shows neither. */
        while (is_plumbing && expected && process_code_at(process, found) &&
               !blind->frames[i - 1].has_guessed_caller &&
               blind->stack_pointers[i] < helped->stack_pointers[j])
            found = next_link(sample, blind, &i);
        if (!found || !expected)
            return 0;
        if (found != expected)
            return i;
    }
}

static size_t contradicts_descriptor(struct recorded_process *process, const struct thread_sample *sample,
                                     const struct unwound_stack *blind)
{
    enum {
        TYPE_MASK = 15,
        LAST_SCRIPT_TYPE = 2,
        HEADER_SHIFT = 4,
        HEADER_MASK = 7,
        SIZE_SHIFT = 8,
        LARGEST = 1 << 24
    };
    for (size_t i = 1; i + 1 < blind->count; i++) {
        uint64_t at = blind->stack_pointers[i], descriptor;
        if (process_file_at(process, blind->frames[i - 1].address) ||
            process_file_at(process, blind->frames[i].address))
            continue;
        memcpy(&descriptor, sample->stack.bytes + (at - sample->stack.address), WORD);
        uint64_t header = descriptor >> HEADER_SHIFT & HEADER_MASK;
        if (descriptor < LARGEST && (descriptor & TYPE_MASK) <= LAST_SCRIPT_TYPE && header >= 2 &&
            blind->stack_pointers[i + 1] != at + header * WORD + (descriptor >> SIZE_SHIFT))
            return i + 1;
    }
    return 0;
}

static const char *name_of(struct recorded_process *process, uint64_t address)
{
    const struct generated_function *code = process_code_at(process, address);
    const struct mapped_file *file = process_file_at(process, address);
    return code ? code->name : file ? file->path : "unknown code";
}

void __wrap_unwind_sample(struct recorded_process *process, const struct thread_sample *sample,
                          struct unwound_stack *stack)
{
    static FILE *log;
    static struct unwound_stack blind;
    log = log ?: must_have(fopen(getenv("PAIRED_LOG"), "we"));
    is_blind = true;
    __real_unwind_sample(process, sample, &blind);
    is_blind = false;
    __real_unwind_sample(process, sample, stack);
    size_t generated = 0;
    while (generated < blind.count && !process_code_at(process, blind.frames[generated].address))
        generated++;
    if (generated == blind.count)
        return;
    size_t wrong = getenv("PAIRED_DESCRIPTORS") ? contradicts_descriptor(process, sample, &blind)
                                                : differs_from(process, sample, &blind, stack);
    if (wrong)
        fprintf(log, "%s, %s %s\n", name_of(process, blind.frames[wrong - 1].address),
                blind.frames[wrong - 1].has_guessed_caller ? "guessed to be under" : "under",
                name_of(process, blind.frames[wrong].address));
    else
        fputs("same\n", log);
    fflush(log);
}
/* NOLINTEND(bugprone-reserved-identifier) */
