/* A runtime's part in the host: it recognises the runtime, and asks it about its code. */
#pragma once

#include "capture/sources/image.h"
#include "capture/sources/lookup.h"
#include "capture/telling.h"
#include "os/settings.h"
#include "reported_symbol.h"

#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>

enum { OPEN_AS_ASKED = INT_MIN };
/* The prefix for `open_instead` if the host asks mkostemp for a name that starts with "jit-". */
#define TEMPORARY_JITDUMP "jit-XXXXXX"

/* Any function may be NULL. */
struct runtime_host {
    const char *name; /* the word of JITSPY_NAMES that turns it on */
    /* The host asked getenv for `name`, which is not set. Returns the answer, or NULL. It runs in
     * every process, maybe inside malloc: look at the name first. */
    const char *(*variable)(const char *name);
    /* The same for one that the user has set to `value`. */
    const char *(*amend_variable)(const char *name, const char *value);
    /* On a host's thread, where malloc is safe: memory was made executable from a place that has not done
     * so before. The time to look for a runtime. Threads may call it at once. */
    void (*generator_seen)(void);
    /* The same; after names_heed_every_mapping, from any place. */
    void (*code_mapped)(void);
    /* Code at `caller` is about to make generated code writable, or executable. It runs in a hook. */
    void (*flipping)(uint64_t caller, bool is_writable);
    /* The host is about to create a file named `prefix`, its pid and a suffix, as in "jit-12.dump". Returns a
     * descriptor or a negative errno value for it to get instead, or OPEN_AS_ASKED. It runs in a hook. */
    int (*open_instead)(const char *prefix);
    /* The same for fopen. Returns whether it has set what the host gets, which may be NULL. */
    bool (*stream_instead)(const char *prefix, FILE **stream);
    /* The host calls writev, or with names_takes_writes also write. Returns how many bytes were taken in
     * place of that, or 0 to let it go on. It runs in a hook, in every process. */
    size_t (*write_instead)(int descriptor, const struct iovec *pieces, int count);
    image_lister *list_image; /* on the worker, unless the host is recorded */
    code_lookup *look_up;     /* the same */
    /* In a fork child. */
    void (*forked)(void);
};

/* Defines the part of the runtime `word`, and lists it:  RUNTIME_HOST(v8, .generator_seen = look_for_v8); */
#define RUNTIME_HOST(word, ...)                                                                              \
    NAMES_WORD(word);                                                                                        \
    static const struct runtime_host word##_host = {.name = #word, __VA_ARGS__};                             \
    __attribute__((used, section("jitspy_hosts"))) static const struct runtime_host *word##_entry =          \
        &word##_host

enum { LARGEST_HOST_NOTE = 128 << 10 };

/* Whether `jitspy record` runs this process. Safe in a hook. */
bool host_is_recorded(void);
/* Sends `size` bytes to the part of `runtime` in the recorder, which gets them in order of `stamp` among the
 * samples. It is as host_report, and does nothing unless the host is recorded. */
void host_note(const char *runtime, uint64_t stamp, const void *bytes, size_t size);

/* A slot for `address` in a table of 2^`bits`. */
static inline size_t hash_address(uint64_t address, int bits)
{
    return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* Says whether the runtime reports all its code through callbacks. */
void names_set_telling(enum telling telling);

/* Telling that malloc is safe costs each hook microseconds, so it is done only if a source asks. */
void names_heed_every_mapping(void);

/* Whether code in `range` has made memory executable. */
bool host_has_generator_in(struct range range);

/* Whether a loaded object exports this function. It takes the loader's lock, but no system call: a first
 * test, for `generator_seen`. */
bool names_host_has(const char *function);

/* The value that the user gave a variable, or NULL: getenv without our answers. */
char *variable_of_user(const char *name);

/* Ask each source's `list_image` and `look_up`. */
image_lister names_list_image;
code_lookup names_look_up;

/* The first answer of a source's `variable`, or if `value` is not NULL of its `amend_variable`. */
const char *names_answer(const char *name, const char *value);

/* The same for `open_instead`, `stream_instead` and `write_instead`. */
bool names_stream_instead(const char *prefix, FILE **stream);
int names_open_instead(const char *prefix);
size_t names_write_instead(int descriptor, const struct iovec *pieces, int count);

/* For a source to set: `write` is too common to ask about before. */
extern _Atomic bool names_takes_writes;

/* Tells each source's `flipping`. */
void names_flipping(uint64_t caller, bool is_writable);
