/* Prints the CFI that the scanner derives for functions of a file, a line each.
 * Usage: derive MACHINE FILE, with the hexadecimal OFFSET and SIZE of each function on stdin. */
#include "function.h"
#include "tests/support/rows.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static uint8_t bytes[1 << 20];
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        return 2;
    unsigned machine = strtoul(argv[1], NULL, 10);
    struct decoder *decoder = decoder_open(machine);
    struct bytes cfi = {0}, text = {0};
    unsigned long offset, size;
    while (scanf("%lx %lx", &offset, &size) == 2 && !fseek(file, offset, SEEK_SET)) {
        struct code code = {offset, bytes, fread(bytes, 1, MIN(size, sizeof bytes), file)};
        cfi.count = text.count = 0;
        bool is_known = function_unwind(decoder, (struct body){&code, 1}, 0, &cfi) > FRAME_UNKNOWN;
        puts(is_known && rows_describe(machine, &cfi, &text) >= 0 ? (char *)text.items : "0:end");
    }
    vec_free(&cfi);
    vec_free(&text);
    decoder_close(decoder);
    return fclose(file);
}
