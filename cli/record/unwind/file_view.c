/* A private mapping, and a handler for the SIGBUS that a read past the file's end brings. */
#include "cli/record/unwind/file_view.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ACCESS = PROT_READ | PROT_WRITE };

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    void *page = (void *)align_down((uintptr_t)info->si_addr, getpagesize());
    if (info->si_code != BUS_ADRERR ||
        mmap(page, 1, ACCESS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

bool file_view_grow(struct code *view, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size <= view->size)
        return false;
    if (!view->bytes)
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    void *bytes = view->bytes
                      ? mremap((void *)view->bytes, view->size, status.st_size, MREMAP_MAYMOVE)
                      : mmap(NULL, status.st_size, ACCESS, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return false;
    *view = (struct code){0, bytes, status.st_size};
    return true;
}

void file_view_release(struct code view)
{
    madvise((void *)view.bytes, view.size, MADV_DONTNEED);
}

void file_view_close(struct code *view)
{
    if (view->bytes)
        munmap((void *)view->bytes, view->size);
    *view = (struct code){0};
}
