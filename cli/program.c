/* Finds the library and the command, and reads in their ELF headers whether they go together. */
#include "cli/program.h"

#include "cli/files.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LIBRARY_NAME "libjitspy.so"
enum { SCRIPT_DEPTH = 4 };

static char *resolve(char *path)
{
    char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    free(path);
    return real;
}

char *library_find(void)
{
    const char *chosen = getenv("JITSPY_LIBRARY");
    if (chosen && *chosen) {
        char *found = resolve(format_text("%s", chosen));
        if (!found)
            say("cannot read %s, which JITSPY_LIBRARY names", chosen);
        return found;
    }
    static const char *const folders[] = {"", "../lib/", "../lib/jitspy/", "../lib64/"};
    char *self = realpath("/proc/self/exe", NULL), *found = NULL;
    for (size_t i = 0; self && !found && i < COUNT_OF(folders); i++)
        found = resolve(format_text("%.*s%s" LIBRARY_NAME, (int)(path_leaf(self) - self), self, folders[i]));
#ifdef JITSPY_LIBDIR
    if (!found)
        found = resolve(format_text(JITSPY_LIBDIR "/" LIBRARY_NAME));
#endif
    if (!found)
        say("cannot find " LIBRARY_NAME " beside %s or in ../lib: set JITSPY_LIBRARY to its path",
            self ? self : "this program (is /proc mounted?)");
    free(self);
    return found;
}

char *program_find(const char *name)
{
    if (strchr(name, '/'))
        return format_text("%s", name);
    const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
    for (size_t length;; folder += length + 1) {
        length = strcspn(folder, ":");
        char *path = format_text("%.*s%s%s", (int)length, folder, length ? "/" : "", name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
        if (!folder[length])
            return NULL;
    }
}

struct traits {
    int class, machine; /* 0 unless it is an ELF file */
    bool is_static, needs_glibc, needs_musl;
    char *interpreter; /* of a script */
};

static void read_needs(Elf *elf, struct traits *traits)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            traits->needs_glibc |= name && strcmp(name, "libc.so.6") == 0;
            traits->needs_musl |= name && (strcmp(name, "libc.so") == 0 || strstr(name, "libc.musl-"));
            /* The dynamic loader has no interpreter either, and may be run as a command. */
            traits->is_static &= entry.d_tag != DT_SONAME;
        }
    }
}

static struct traits read_traits(const char *path)
{
    struct traits traits = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return traits;
    char line[256] = "";
    if (pread(descriptor, line, sizeof line - 1, 0) > 2 && line[0] == '#' && line[1] == '!') {
        const char *start = line + 2 + strspn(line + 2, " \t");
        traits.interpreter = format_text("%.*s", (int)strcspn(start, " \t\n"), start);
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (elf && gelf_getehdr(elf, &header)) {
        traits = (struct traits){.class = gelf_getclass(elf), .machine = header.e_machine, .is_static = true};
        GElf_Phdr segment;
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
            traits.is_static &= segment.p_type != PT_INTERP;
        read_needs(elf, &traits);
    }
    elf_end(elf);
    close(descriptor);
    return traits;
}

static bool gains_privilege(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static struct obstacle judge(const char *path, struct traits program, struct traits library)
{
    if (gains_privilege(path))
        return (struct obstacle){"is setuid, setgid or has file capabilities, so it ignores LD_PRELOAD",
                                 "record a plain copy of it, or run jitspy as its owner", false};
    if (program.class == ELFCLASS32 && library.class == ELFCLASS64)
        return (struct obstacle){"is a 32-bit program, which cannot load the 64-bit library",
                                 "record a 64-bit build of it", true};
    if (program.class && program.machine != library.machine)
        return (struct obstacle){"is for another architecture than the library",
                                 "record it on its own architecture", true};
    if (program.is_static)
        return (struct obstacle){"is statically linked, so it cannot load the library",
                                 "record a dynamically linked build of it", false};
    if ((program.needs_musl && library.needs_glibc) || (program.needs_glibc && library.needs_musl))
        return (struct obstacle){"uses another C library than " LIBRARY_NAME " was built for",
                                 "set JITSPY_LIBRARY to a build for the same one, glibc or musl", true};
    return (struct obstacle){0};
}

struct obstacle program_obstacle(const char *path, const char *library)
{
    char *program = format_text("%s", path);
    struct traits traits = read_traits(program);
    for (int depth = 0; traits.interpreter && depth < SCRIPT_DEPTH; depth++) {
        free(program);
        program = traits.interpreter;
        traits = read_traits(program);
    }
    struct traits ours = read_traits(library);
    struct obstacle obstacle = judge(program, traits, ours);
    free(ours.interpreter);
    free(traits.interpreter);
    free(program);
    return obstacle;
}
