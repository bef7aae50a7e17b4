/* The templates in cli/learn/templates/, built in. */
#include "cli/learn/calibration.h"

#include "cli/terminal.h"

#include <strings.h>

#define LANGUAGES(X) X(csharp) X(dart) X(java) X(javascript) X(lisp) X(lua) X(php) X(python) X(ruby)

#define EMBED(language)                                                                                      \
    __asm__(".pushsection .rodata\n"                                                                         \
            ".hidden " #language "_template\n.globl " #language "_template\n" #language                      \
            "_template: .incbin \"cli/learn/templates/" #language ".template\"\n.byte 0\n"                   \
            ".popsection");                                                                                  \
    extern const char language##_template[];
LANGUAGES(EMBED)

#define ROW(language) {#language, language##_template},
static const struct {
    const char *language, *text;
} templates[] = {LANGUAGES(ROW)};

const char *template_of(const char *language)
{
    for (size_t i = 0; i < COUNT_OF(templates); i++)
        if (!strcasecmp(templates[i].language, language))
            return templates[i].text;
    return NULL;
}

char *template_languages(void)
{
    struct bytes list = {0};
    for (size_t i = 0; i < COUNT_OF(templates); i++)
        must(bytes_printf(&list, "%s%s", i ? ", " : "", templates[i].language));
    return (char *)list.items;
}
