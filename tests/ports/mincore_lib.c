/* Preloaded into qemu-user, which passes mincore on as it is, and so answers for this machine's pages
 * where it emulates larger ones. This answers for pages of QEMU_PAGESIZE, as a real kernel would. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int mincore(void *start, size_t size, unsigned char *resident)
{
    const char *setting = getenv("QEMU_PAGESIZE");
    size_t small = getpagesize(), large = setting ? strtoul(setting, NULL, 10) : small;
    for (size_t offset = 0; offset < size; offset += large, resident++) {
        unsigned char parts[65536 / 4096];
        if (syscall(SYS_mincore, (char *)start + offset, large, parts))
            return -1;
        *resident = 0;
        for (size_t i = 0; i < large / small; i++)
            *resident |= parts[i];
    }
    return 0;
}
