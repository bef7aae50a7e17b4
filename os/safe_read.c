/* process_vm_readv where it may be used, and otherwise /proc/self/mem, which is slower but also reads
 * execute-only pages. Neither minds protection keys. */
#include "os/safe_read.h"

#include "os/file.h"
#include "os/sys.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/uio.h>

static struct file *_Atomic memory_file;

static long read_directly(uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)address, size};
    /* By thread, since the main thread may have ended. */
    return sys(SYS_process_vm_readv, sys(SYS_gettid), &local, 1, &remote, 1, 0);
}

static long read_through_file(uint64_t address, void *out, size_t size)
{
    struct file *file = memory_file;
    int fd = file ? file_fd_if_open(file) : -EBADF;
    return fd < 0 ? fd : sys(SYS_pread64, fd, out, size, address);
}

size_t safe_read(uint64_t address, void *out, size_t size)
{
    long done = read_directly(address, out, size);
    done = MAX(done, 0);
    if ((size_t)done == size)
        return size;
    long more = read_through_file(address + done, (char *)out + done, size - done);
    return done + MAX(more, 0);
}

int safe_read_probe(uint64_t address)
{
    /* The kernel reads the new mask, unless it is null, before it rejects the operation. */
    uint64_t mask = align_down(address, sizeof mask);
    long result = mask ? sys(SYS_rt_sigprocmask, -1, mask, NULL, sizeof mask) : -EFAULT;
    return result == -EINVAL ? 0 : (int)result;
}

bool safe_read_is_blind(void)
{
    static const char known = 1;
    char copy = 0;
    return !safe_read_all((uintptr_t)&known, &copy, 1) || copy != known;
}

int safe_read_prepare(void)
{
    struct file *file = memory_file;
    int error = file ? MIN(file_fd(file), 0) : file_open(&file, "/proc/thread-self/mem", O_RDONLY);
    memory_file = file;
    return error && safe_read_is_blind() ? error : 0;
}

void safe_read_abandon(void)
{
    memory_file = NULL;
}
