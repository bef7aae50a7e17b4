/* Spends a tenth of a second of CPU time in generated code for x86-64 that no rule describes, entered in the
 * way that the argument names. Its frame covers the return addresses of calls that are over. The tests
 * compile it themselves, with and without frame pointers. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEPT __attribute__((noinline, used))
#define COUNT_DOWN "\x48\xff\xcf\x75\xfb" /* dec rdi; jnz */

enum { LOOPS = 1000000, CODE_PAGE = 4096, FRAME = 512, BUSY_NANOSECONDS = 100000000 };

typedef void entry(long count, long frame_size, const char *code);

static volatile long sink;

static const struct way {
    const char *name;
    char code[64];
} ways[] = {
    /* It moves the stack pointer by rsi, and leaves rbp alone. */
    {"called", "\x48\x29\xf4" COUNT_DOWN "\x48\x01\xf4\xc3"},
    /* It also saves rbp and uses it as a plain register. */
    {"clobbers", "\x55\x31\xed\x48\x29\xf4" COUNT_DOWN "\x48\x01\xf4\x5d\xc3"},
    /* It uses the interpreter's rbp, and jumps back by rbx. */
    {"jumped", "\x31\xed\x48\x29\xf4" COUNT_DOWN "\x48\x01\xf4\xff\xe3"},
    /* It pushes rbx and two words, and leaves by a jump over zeros to a shared epilogue, by way of r11. */
    {"shared", "\x53\x50\x50" COUNT_DOWN "\x4c\x8d\x1d\x21\0\0\0\x41\xff\xe3"
               "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
               "\x48\x83\xc4\x10\x5b\xc3"},
};

#ifdef __x86_64__
entry interpreter;
__asm__(".text; .globl interpreter; .type interpreter, @function; interpreter: .cfi_startproc\n"
        "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16\n"
        "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset rbx, -24\n"
        "sub $72, %rsp; .cfi_adjust_cfa_offset 72\n"
        "lea 1f(%rip), %rbx; jmp *%rdx\n"
        "1: add $72, %rsp; .cfi_adjust_cfa_offset -72\n"
        "pop %rbx; .cfi_adjust_cfa_offset -8\n"
        "pop %rbp; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc; .size interpreter, . - interpreter");
#else
static void interpreter(long count, long frame_size, const char *code)
{
    sink = count + frame_size + *code;
}
#endif

/* These two leave a chain of dead frames, which ends in a call through the PLT. */
KEPT int read_clock(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return !used.tv_sec && used.tv_nsec < BUSY_NANOSECONDS;
}

KEPT int has_time(void)
{
    volatile char room[128];
    room[0] = (char)read_clock();
    return room[0];
}

/* Its array makes its own rule depend on rbp. */
KEPT void enter(const char *code, int is_jumped, size_t size)
{
    volatile char room[size];
    for (room[0] = 0; has_time(); sink += room[0]) {
        if (is_jumped)
            interpreter(LOOPS, FRAME, code);
        else
            ((entry *)code)(LOOPS, FRAME, code);
    }
}

int main(int argc, char **argv)
{
    for (const struct way *way = ways; argc > 1 && way < ways + sizeof ways / sizeof *ways; way++) {
        if (strcmp(argv[1], way->name) != 0)
            continue;
        char *code = mmap(NULL, CODE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, way->code, sizeof way->code);
        mprotect(code, CODE_PAGE, PROT_READ | PROT_EXEC);
        enter(code, strcmp(way->name, "jumped") == 0, argc);
        return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
}
