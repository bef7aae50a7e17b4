/* What toy JITs and test hosts are made of: a small emitter for x86-64 and AArch64, and a log of the
 * truth. Each function ends the program on failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define MIB ((size_t)1 << 20)

/* No function is longer. */
enum { TOY_SLOT = 256 };

/* Ends the program with the line and errno, unless `condition` holds. */
#define MUST(condition) ((condition) ? (void)0 : toy_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void toy_fail(const char *file, int line, const char *text);

/* A function that the emitter made. Each `id` below 2^24 has a body, and a result, of its own. */
struct toy {
    uint8_t *code;
    size_t size;
    unsigned id;
};

/* Writes the function at `out`, and returns its size. It runs at any address. */
size_t toy_emit(uint8_t *out, unsigned id);

/* What it returns for the argument `count`. */
uint32_t toy_result(unsigned id, uint32_t count);

/* Writes a function that calls its first argument, with a frame pointer and no unwind tables. */
size_t toy_emit_caller(uint8_t *out);

/* Writes the function at `code`, which is writable now. */
struct toy toy_write(uint8_t *code, unsigned id);

/* Writes it at `code`, which is not: the pages go to RW and back to RX. */
struct toy toy_flip(uint8_t *code, unsigned id);

/* Calls the function for `milliseconds` of this thread's CPU time, at least once, and checks its result. */
void toy_spin(struct toy toy, unsigned milliseconds);

/* `toy_spin`, and a line for the file $TOY_TRUTH, if that is set: pid, id, first and last stamp, address
 * and code. Safe in a signal handler. */
void toy_run(struct toy toy, unsigned milliseconds);

/* Private anonymous memory. */
uint8_t *toy_map(size_t size, int prot);

/* Maps a page, and writes and runs one function there for 20 ms. */
struct toy toy_once(unsigned id);

size_t toy_page(void);
uint64_t toy_now(void);
void toy_sleep(unsigned milliseconds);

#ifdef __cplusplus
}
#endif
