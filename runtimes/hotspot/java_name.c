#include "runtimes/hotspot/java_name.h"

#include "basics.h"

#include <string.h>

struct writer {
    char *at, *last; /* `last` is kept for the NUL */
};

static void put(struct writer *writer, const char *text)
{
    while (*text && writer->at < writer->last)
        *writer->at++ = *text++;
    *writer->at = '\0';
}

/* A hidden class has a dot before its suffix here, and a slash there. Returns what follows the name. */
static const char *put_class(struct writer *writer, const char *name)
{
    for (; *name && *name != ';'; name++)
        put(writer, *name == '/' ? "." : *name == '.' ? "/" : (char[]){*name, '\0'});
    return *name ? name + 1 : name;
}

/* Returns what follows the type. */
static const char *put_type(struct writer *writer, const char *type)
{
    static const char letters[] = "BCDFIJSZ";
    static const char words[][8] = {"byte", "char", "double", "float", "int", "long", "short", "boolean"};
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    if (*type == 'L') {
        type = put_class(writer, type + 1);
    } else if (*type) {
        const char *letter = strchr(letters, *type++);
        put(writer, letter ? words[letter - letters] : "?");
    }
    while (dimensions--)
        put(writer, "[]");
    return type;
}

void java_method_name(const char *class, const char *method, const char *descriptor, char *out, size_t size)
{
    struct writer writer = {out, out + size - 1};
    put_type(&writer, class);
    put(&writer, ".");
    put(&writer, method);
    put(&writer, "(");
    descriptor += *descriptor == '(';
    for (const char *type = descriptor; *type && *type != ')';) {
        put(&writer, type == descriptor ? "" : ", ");
        type = put_type(&writer, type);
    }
    put(&writer, ")");
}

void java_source_path(const char *class, const char *file, char *out, size_t size)
{
    class += *class == 'L';
    const char *slash = strrchr(class, '/');
    size_t package = MIN(slash ? (size_t)(slash + 1 - class) : 0, size - 1);
    struct writer writer = {mempcpy(out, class, package), out + size - 1};
    put(&writer, file);
}
