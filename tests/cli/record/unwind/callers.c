/* Spends a tenth of a second of CPU time in `work`, which is reached in the way that the argument names.
 * The tests compile it themselves, with and without unwind tables. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEPT __attribute__((noinline, used))

enum { LOOPS = 1000000, CODE_PAGE = 4096, BUSY_NANOSECONDS = 100000000 };

static volatile long sink;

static int has_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return !used.tv_sec && used.tv_nsec < BUSY_NANOSECONDS;
}

KEPT void work(void)
{
    while (has_time())
        for (long i = 0; i < LOOPS; i++)
            sink += i;
}

KEPT void handler(int number)
{
    work();
    sink += number;
}

/* NOLINTNEXTLINE(misc-no-recursion): the stack is to be deep */
KEPT void descend(long depth, size_t frame_size)
{
    volatile char room[frame_size];
    room[0] = 1;
    if (depth)
        descend(depth - 1, frame_size);
    else
        work();
    sink += room[0];
}

/* Generated code for x86-64 that counts rdi down, with the stack pointer at rsi. The old one waits in a slot
 * there, as in oneDNN's kernels. */
static const char moved[] = "\x48\x89\xe0\x48\x89\xf4"  /* mov rax, rsp; mov rsp, rsi */
                            "\x48\x89\x44\x24\x10"      /* mov [rsp + 16], rax */
                            "\x31\xc0"                  /* xor eax, eax */
                            "\x48\xff\xcf\x75\xfb"      /* dec rdi; jnz */
                            "\x48\x8b\x64\x24\x10\xc3"; /* mov rsp, [rsp + 16]; ret */

KEPT void call_generated(char *code, long argument)
{
    while (has_time())
        ((void (*)(long, long))code)(LOOPS, argument);
    sink++;
}

static char *generate(const char *bytes, size_t size)
{
    char *code = mmap(NULL, CODE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, bytes, size);
    mprotect(code, CODE_PAGE, PROT_READ | PROT_EXEC);
    return code;
}

#ifdef WITH_LIBGCC
#include <dwarf.h>

void __register_frame(void *section);

/* It counts with the stack pointer moved by rsi. */
static const char lowered[] = "\x48\x29\xf4"         /* sub rsp, rsi */
                              "\x48\xff\xcf\x75\xfb" /* dec rdi; jnz */
                              "\x48\x01\xf4\xc3";    /* add rsp, rsi; ret */

/* Only the caller knows that rsi is 64. */
static void call_registered(void)
{
    enum { RSP = 7, RETURN_ADDRESS = 16, MINUS_8 = 0x78, START = 32 };
    /* clang-format off */
    static unsigned char section[] = {
        20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, MINUS_8, RETURN_ADDRESS,  1, DW_EH_PE_absptr,
        DW_CFA_def_cfa, RSP, 8,  DW_CFA_offset | RETURN_ADDRESS, 1,  DW_CFA_nop, DW_CFA_nop,
        28, 0, 0, 0,  28, 0, 0, 0,  0, 0, 0, 0, 0, 0, 0, 0,  sizeof lowered - 1, 0, 0, 0, 0, 0, 0, 0,  0,
        DW_CFA_advance_loc | 3, DW_CFA_def_cfa_offset, 72,  DW_CFA_advance_loc | 8, DW_CFA_def_cfa_offset, 8,  DW_CFA_nop,
        0, 0, 0, 0};
    /* clang-format on */
    char *code = generate(lowered, sizeof lowered - 1);
    memcpy(section + START, &code, sizeof code);
    __register_frame(section);
    call_generated(code, 64);
}
#endif

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "signal") == 0) {
        signal(SIGUSR1, handler);
        raise(SIGUSR1);
    } else if (strcmp(way, "descend") == 0 && argc > 3) {
        descend(strtol(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    } else if (strcmp(way, "moved") == 0) {
        call_generated(generate(moved, sizeof moved - 1), (long)(buffer + sizeof buffer / 2));
#ifdef WITH_LIBGCC
    } else if (strcmp(way, "registered") == 0) {
        call_registered();
#endif
    } else {
        work();
    }
    sink++;
    return 0;
}
