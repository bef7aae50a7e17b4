/* A JIT that does what the lines on its stdin say, so that a test can order code, files and exits at will.
 * A command is a word and its arguments; numbers are hex, and %p in a path is the pid. */
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AREA = 4 << 20, ALIGNMENT = 16 };

static uint8_t *area;
static bool flips;
static struct toy toys[AREA / ALIGNMENT];
static FILE *stream;
static char *rest, **arguments;

static uint64_t number(void)
{
    return strtoull(rest, &rest, 16);
}

static const char *word(void)
{
    rest += strspn(rest, " ");
    char *start = rest;
    rest += strcspn(rest, " ");
    if (*rest)
        *rest++ = '\0';
    return start;
}

static const char *path(void)
{
    static char full[4096];
    const char *given = word(), *mark = strstr(given, "%p");
    if (!mark)
        return given;
    snprintf(full, sizeof full, "%.*s%d%s", (int)(mark - given), given, getpid(), mark + 2);
    return full;
}

/* map rwx, or map shared: as PHP does, with each write between two flips of the whole area. */
static void map(void)
{
    flips = !strcmp(word(), "shared");
    area = mmap(NULL, AREA, flips ? RX : RWX, MAP_ANONYMOUS | (flips ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    MUST(area != MAP_FAILED);
}

/* cramp SIZE: as map rwx, in a reservation that leaves only a gap of that size in the 2 GiB below the code.
 */
static void cramp(void)
{
    /* Far from where the kernel looks for room, so that nothing else takes the gap. */
    void *const place = (void *)(UINT64_C(1) << 37);
    size_t below = 2048 * (size_t)MIB, gap = number();
    uint8_t *start = mmap(place, below + AREA, PROT_NONE, MAP_ANONYMOUS | MAP_PRIVATE | MAP_NORESERVE, -1, 0);
    MUST(start == place && !munmap(start + below - MIB, gap));
    area = start + below;
    MUST(!mprotect(area, AREA, RWX));
}

static void unmap(void)
{
    MUST(!munmap(area, AREA));
}

static void protect(int prot)
{
    MUST(!flips || !mprotect(area, AREA, prot));
}

/* put OFFSET ID */
static void put(void)
{
    uint64_t offset = number();
    protect(RW);
    toys[offset / ALIGNMENT] = toy_write(area + offset, number());
    protect(RX);
}

/* bytes OFFSET BYTE... */
static void bytes(void)
{
    uint64_t offset = number();
    uint8_t code[1024], *start = area + offset;
    size_t size = 0;
    while (*rest && size < sizeof code)
        code[size++] = number();
    protect(RW);
    toys[offset / ALIGNMENT] = (struct toy){memcpy(start, code, size), size, 0};
    protect(RX);
}

/* run OFFSET MILLISECONDS */
static void run(void)
{
    struct toy toy = toys[number() / ALIGNMENT];
    toy_run(toy, number());
}

/* call OFFSET ARGUMENT */
static __attribute__((noinline)) void call(void)
{
    void (*function)(uint64_t) = (void (*)(uint64_t))(area + number());
    function(number());
    __asm__ volatile(""); /* no tail call: this frame is what a stack must reach */
}

/* open PATH MODE */
static void open_stream(void)
{
    const char *name = path();
    MUST((stream = fopen(name, word())));
}

/* print TEXT */
static void print(void)
{
    MUST(fprintf(stream, "%s\n", rest) > 0);
}

/* name OFFSET TEXT: prints the perf map line of the function there. */
static void name(void)
{
    struct toy toy = toys[number() / ALIGNMENT];
    MUST(fprintf(stream, "%lx %zx%s\n", (unsigned long)toy.code, toy.size, rest) > 0);
}

static void flush(void)
{
    MUST(!fflush(stream));
}

static void close_stream(void)
{
    MUST(!fclose(stream));
}

/* sleep MILLISECONDS */
static void pause_for(void)
{
    toy_sleep(number());
}

static void where(void)
{
    say("%lx", (unsigned long)area);
}

static void exec(void)
{
    MUST(execv(arguments[0], arguments) != -1);
}

/* The child takes the lines up to its "quit". */
static void fork_child(void)
{
    int pid = fork();
    MUST(pid >= 0);
    if (pid)
        reap(pid);
}

static void quit(void)
{
    _exit(0);
}

/* A byte at a time, so that the rest is there for the program after an exec or a fork. */
static bool read_line(char *line, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && read(STDIN_FILENO, &line[length], 1) == 1)
        if (line[length++] == '\n')
            break;
    line[length ? length - 1 : 0] = '\0';
    return length > 0;
}

int main(int count, char **words)
{
    static const struct scenario commands[] = {PLAY(map),
                                               PLAY(cramp),
                                               PLAY(unmap),
                                               PLAY(put),
                                               PLAY(bytes),
                                               PLAY(run),
                                               PLAY(call),
                                               PLAY(print),
                                               PLAY(name),
                                               PLAY(flush),
                                               PLAY(where),
                                               PLAY(exec),
                                               PLAY(quit),
                                               {"open", open_stream},
                                               {"close", close_stream},
                                               {"sleep", pause_for},
                                               {"fork", fork_child},
                                               {NULL, NULL}};
    static char line[4096];
    MUST(count == 1);
    arguments = words;
    while (read_line(rest = line, sizeof line)) {
        const char *verb = word();
        const struct scenario *command = commands;
        while (command->name && strcmp(command->name, verb) != 0)
            command++;
        MUST(command->name);
        command->play();
    }
    return 0;
}
