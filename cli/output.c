/* Tells jitspy's own outputs from other files by how they begin. */
#include "cli/output.h"

#include "cli/files.h"
#include "cli/terminal.h"
#include "hints.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Room for a line of folded stacks at the greatest depth, with the longest names. */
enum { HEAD_SIZE = 2 << 20 };

/* The two sample types and the period type, with which pprof_write starts. */
#define PPROF_START "\x0a\x04\x08\x01\x10\x02\x0a\x04\x08\x03\x10\x04\x5a\x04\x08\x03\x10\x04"
#define FLAME_MARK "<g id=\"frames\">\n"
#define SPEEDSCOPE_START "{\"exporter\":\"jitspy@"
#define FIREFOX_START "{\"meta\":{\"importedFrom\":\"jitspy "
#define PERF_START "PERFILE2"

static bool is_stdout(const char *path)
{
    struct stat status, ours;
    if (!path || strcmp(path, "-") == 0)
        return true;
    /* To open /dev/stdout anew would empty a file that the shell appends to. */
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && fstat(STDOUT_FILENO, &ours) == 0 &&
           status.st_dev == ours.st_dev && status.st_ino == ours.st_ino;
}

bool output_would_replace(const char *path)
{
    struct stat status;
    return !is_stdout(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

static bool starts_with(struct text text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.at, start, strlen(start)) == 0;
}

static bool is_flame_graph(struct text head)
{
    return starts_with(head, "<?xml") && memmem(head.at, head.size, FLAME_MARK, strlen(FLAME_MARK)) &&
           strstr(head.at, "<text id=\"title\" x=\"10\" y=\"24\">");
}

static int count_hint(void *context, const struct hint *hint)
{
    (void)hint;
    ++*(size_t *)context;
    return 0;
}

static void ignore_bad_line(void *context, uint64_t line, const char *cause)
{
    (void)context, (void)line, (void)cause;
}

static size_t count_hints(struct text text)
{
    size_t count = 0;
    struct hint_reader reader = {.context = &count, .take = count_hint, .refuse = ignore_bad_line};
    must(hint_reader_feed(&reader, text.at, text.size));
    must(hint_reader_finish(&reader));
    hint_reader_reset(&reader);
    return count;
}

/* A hint's name may end in a number too, and a function's name may look like a hint. */
static bool is_folded(struct text head)
{
    struct text rest = head, line;
    size_t lines = 0;
    for (; rest.size && text_next_line(&rest, &line); lines++) {
        size_t count = line.size;
        while (count && isdigit((uint8_t)line.at[count - 1]))
            count--;
        if (count < 2 || count == line.size || line.at[count - 1] != ' ' || starts_with(line, "# "))
            return false;
    }
    return (!rest.size || head.size == HEAD_SIZE) && 2 * count_hints(head) < lines;
}

/* zlib unpacks a pprof profile, and passes the other formats through. */
static struct text read_head(const char *path)
{
    char *head = zeroed(HEAD_SIZE + 1, 1);
    gzFile file = gzopen(path, "rbe");
    int size = file ? gzread(file, head, HEAD_SIZE) : 0;
    if (file)
        gzclose(file);
    return (struct text){head, MAX(size, 0)};
}

void output_check(const char *path)
{
    if (!output_would_replace(path))
        return;
    if (contents_were_read(path))
        fail("%s is an input of this command: write to another file", path);
    struct text head = read_head(path);
    bool is_ours = starts_with(head, PPROF_START) || starts_with(head, PERF_START) || is_flame_graph(head) ||
                   starts_with(head, SPEEDSCOPE_START) || starts_with(head, FIREFOX_START) || is_folded(head);
    bool is_hints = !is_ours && (starts_with(head, HINT_FILE_TITLE) || count_hints(head));
    free((char *)head.at);
    if (is_hints)
        fail("%s is a hint file, whose names would be lost: write to another file", path);
    if (!is_ours)
        fail("%s holds something that jitspy did not write: remove it, or write to another file", path);
}

FILE *output_create(const char *path)
{
    output_check(path);
    FILE *out = is_stdout(path) ? stdout : fopen(path, "we");
    if (!out)
        fail("cannot write %s: %s", path, strerror(errno));
    return out;
}

void output_finish(FILE *out, const char *path)
{
    if (out != stdout && (ferror(out) | fclose(out)))
        fail("cannot write %s: %s", path, strerror(errno));
}
