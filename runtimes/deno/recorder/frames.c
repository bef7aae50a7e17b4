/* Deno's frames are V8's. */
#include "runtimes/deno/notes.h"
#include "runtimes/deno/recorder/translator.h"
#include "runtimes/naming.h"
#include "runtimes/v8/recorder/decoder.h"
#include "runtimes/v8/recorder/naming.h"

struct deno {
    struct v8_decoder *v8;
    struct log_translator translator;
};

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    if (!process_export(process, DENO_EXPORTS, &file) || process_export(process, DENO_LACKS, NULL))
        return NULL;
    struct deno deno = {.v8 = v8_decoder_open(process, file)};
    struct deno *kept = deno.v8 ? mem_copy(&deno, sizeof deno) : NULL;
    if (deno.v8 && !kept)
        v8_decoder_detach(deno.v8);
    return kept;
}

static void detach(void *state)
{
    struct deno *deno = state;
    v8_decoder_detach(deno->v8);
    log_translator_free(&deno->translator);
    mem_free(deno);
}

static void take_note(void *state, uint64_t stamp, const uint8_t *bytes, size_t size)
{
    (void)stamp;
    struct deno *deno = state;
    log_translator_take(&deno->translator, &deno->v8->catalog, (struct code){0, bytes, size});
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    return v8_decode_frame(((struct deno *)state)->v8, frame);
}

RUNTIME_FRAMES(deno, .name = "deno", .attach = attach, .detach = detach, .note = take_note, .frame = decode);

RUNTIME_NAMING(deno, .language = V8_LANGUAGE, .files = "deno", .split_name = v8_split_name,
               .advice = "Deno's own functions show when `jitspy record` starts the program, unless it is "
                         "given V8 flags for a log or a profile.");
