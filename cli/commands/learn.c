/* jitspy learn: finds out where an unknown runtime keeps the names of its functions. */
#include "cli/files.h"
#include "cli/learn/learner.h"
#include "cli/learn/runner.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/program.h"
#include "cli/terminal.h"

#include <unistd.h>

#define DEFAULT_OUTPUT "jitspy.learned"
/* For each of two runs, which leaves the search its time within two minutes. */
#define DEFAULT_TIMEOUT (40 * SECOND)

enum {
    TEMPLATE_LIMIT = 64 * 1024,
    LEARNED_SIZE_LIMIT = 8192,
    LEAST_RIGHT = 20, /* fewer say too little about how often it is wrong */
};

struct lesson {
    const char *output, *language, *template_path;
    struct text template;
    struct runner_setup runner;
};

static struct text read_template(const struct lesson *lesson, struct contents *contents)
{
    if (!lesson->language == !lesson->template_path)
        misuse("give either --language (%s) or --template", template_languages());
    if (lesson->language && !template_of(lesson->language))
        misuse(
            "there is no calibration program for '%s', only for %s. For another language, write a --template",
            lesson->language, template_languages());
    if (lesson->language)
        return text_of(template_of(lesson->language));
    int error = contents_read(lesson->template_path, TEMPLATE_LIMIT, contents);
    if (error || contents->size > TEMPLATE_LIMIT)
        fail("cannot read the template %s: %s", lesson->template_path,
             error && error != -EFBIG ? strerror(-error) : "it is larger than 64 KiB");
    return (struct text){(const char *)contents->bytes, contents->size};
}

static void make_calibration(const struct lesson *lesson, struct calibration *calibration, uint64_t seed)
{
    unsigned line;
    const char *cause = calibration_make(calibration, lesson->template, seed, &line);
    if (cause && line)
        fail("%s:%u: %s", lesson->template_path, line, cause);
    if (cause)
        fail("%s: %s", lesson->template_path, cause);
}

static char *find_library(const char *name)
{
    char *library = library_find(), *path = program_find(name);
    if (!library)
        exit(1);
    if (!path)
        fail("cannot run %s: %s", name, strerror(ENOENT));
    struct obstacle obstacle = program_obstacle(path, library);
    if (obstacle.cause)
        fail("%s %s", name, obstacle.cause);
    free(path);
    return library;
}

static struct trial *run_trial(const struct lesson *lesson, uint64_t seed)
{
    struct trial *trial = zeroed(1, sizeof *trial);
    make_calibration(lesson, &trial->calibration, seed);
    runner_run(&lesson->runner, trial);
    return trial;
}

static void end_trial(struct trial *trial)
{
    trial_free(trial);
    free(trial);
}

/* Whether it is an earlier result, to which nobody has added hints or another runtime's paths. */
static bool is_replaceable(const char *path)
{
    char text[LEARNED_SIZE_LIMIT];
    FILE *file = output_would_replace(path) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    struct text rest = {text, fread(text, 1, sizeof text, file)}, line;
    fclose(file);
    struct learned_reader reader = {0};
    bool is_ours = text_next_line(&rest, &line) && line.size > strlen(LEARNED_FILE_TITLE) &&
                   !memcmp(line.at, LEARNED_FILE_TITLE, strlen(LEARNED_FILE_TITLE)) &&
                   text_next_line(&rest, &line);
    while (is_ours && reader.state != LEARNED_WHOLE)
        is_ours = text_next_line(&rest, &line) && !learned_read_line(&reader, line);
    return is_ours && !rest.size;
}

static void write_result(const struct lesson *lesson, const struct learned *learned, const char *verdict)
{
    struct bytes lines = {0};
    char *name = clean_text(path_leaf(lesson->runner.argv[0]));
    must(learned_put(&lines, learned));
    if (is_replaceable(lesson->output) && truncate(lesson->output, 0) != 0)
        fail("cannot write %s: %s", lesson->output, strerror(errno));
    FILE *out = output_create(lesson->output);
    fprintf(out, LEARNED_FILE_TITLE "%s\n# %s\n%s", name, verdict, (const char *)lines.items);
    output_finish(out, lesson->output);
    if (out != stdout)
        say("wrote %s. Use it as in 'jitspy record --hints %s -- %s ...'", lesson->output, lesson->output,
            name);
    free(name);
    vec_free(&lines);
}

/* The test is a run of its own, with other names, constants and addresses. */
static void learn(const struct lesson *lesson)
{
    const char *name = lesson->runner.argv[0];
    struct trial *trial = run_trial(lesson, 1);
    struct learned learned = learner_learn(trial);
    end_trial(trial);
    if (!learned.path_count)
        fail("found no path from the code of %s to the names of its functions, so nothing is written", name);
    trial = run_trial(lesson, 2);
    struct accuracy accuracy = learner_test(trial, &learned);
    end_trial(trial);
    char *verdict =
        format_text("Of %u held-out functions: %u right (%.1f%%), %u wrong (%.1f%%), %u unnamed",
                    accuracy.compiled, accuracy.right, 100.0 * accuracy.right / MAX(accuracy.compiled, 1),
                    accuracy.wrong, 100.0 * accuracy.wrong / MAX(accuracy.compiled, 1),
                    accuracy.compiled - accuracy.right - accuracy.wrong);
    say("%s", verdict);
    if (!accuracy_is_enough(accuracy))
        fail("more than %d%% of the names are wrong, so nothing is written", MOST_WRONG_PERCENT);
    /* Paths that work for a few functions may do so by accident, and then be wrong on other programs. */
    if (accuracy.right < LEAST_RIGHT || 2 * accuracy.right < accuracy.compiled)
        fail("too few functions have their names to trust the paths, so nothing is written");
    write_result(lesson, &learned, verdict);
    free(verdict);
}

static void show_program(const struct lesson *lesson)
{
    struct calibration *calibration = zeroed(1, sizeof *calibration);
    make_calibration(lesson, calibration, 1);
    fwrite(calibration->text.items, 1, calibration->text.count, stdout);
    calibration_free(calibration);
    free(calibration);
}

static int run(int argc, char **argv)
{
    struct lesson lesson = {.output = DEFAULT_OUTPUT, .runner.timeout = DEFAULT_TIMEOUT};
    int shown = -1;
    const struct option_row options[] = {
        {'l', "language", OPTION_TEXT, &lesson.language, "NAME", "the language that the command runs"},
        {'t', "template", OPTION_TEXT, &lesson.template_path, "FILE", "a template for any other language"},
        {'o', "output", OPTION_TEXT, &lesson.output, "FILE",
         "the learned file (default: " DEFAULT_OUTPUT ")"},
        {0, "timeout", OPTION_DURATION, &lesson.runner.timeout, "SECONDS",
         "for each of two runs (default: 40)"},
        {0, "print", OPTION_CHOICE, &shown, "template|program", "only print this, and run nothing"},
        {0},
    };
    lesson.runner.argv = argv + options_parse(&learn_command, options, argc, argv);
    struct contents contents = {0};
    lesson.template = read_template(&lesson, &contents);
    if (shown == 0) {
        fwrite(lesson.template.at, 1, lesson.template.size, stdout);
    } else if (shown == 1) {
        show_program(&lesson);
    } else {
        if (!*lesson.runner.argv)
            misuse("the command that runs a script is needed, as in 'jitspy learn -l ruby -- ruby --yjit'");
        if (!is_replaceable(lesson.output))
            output_check(lesson.output);
        char *library = find_library(lesson.runner.argv[0]);
        lesson.runner.library = library;
        learn(&lesson);
        free(library);
    }
    contents_free(&contents);
    return 0;
}

const struct command learn_command = {
    .name = "learn",
    .summary = "Find out where a JIT that tells nothing keeps its functions' names",
    .operands = "[--] COMMAND [ARGUMENT]...",
    .details =
        "Runs a calibration program twice: once to search the runtime's memory, and once to test the\n"
        "result. Its path replaces {} in the command, or else comes last. The languages are csharp, dart,\n"
        "java, javascript, lisp, lua, php, python and ruby. Pass the learned file to 'record --hints',\n"
        "or to the library as JITSPY_HINTS.\n",
    .examples = "  jitspy learn -l ruby -o ruby.learned -- ruby --yjit\n"
                "  jitspy record --hints ruby.learned -- ruby --yjit app.rb\n"
                "  jitspy learn --template toy.template -- ./toy --script {}\n",
    .run = run,
};
