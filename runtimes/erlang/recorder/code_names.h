/* What the name that Erlang gave a piece of code says of it. */
#pragma once

enum erlang_code {
    ERLANG_UNKNOWN,   /* not a name of Erlang's */
    ERLANG_FUNCTION,  /* "lists:sort/2" */
    ERLANG_FRAGMENT,  /* code that functions share: "global::garbage_collect", "lists::codeFooter" */
    ERLANG_SCHEDULER, /* the loop that picks the next process */
    ERLANG_BOTTOM,    /* where a process's first function returns to */
};

/* Under +JPperf, Erlang's own perf map marks each name with a dollar sign. */
static inline const char *erlang_plain_name(const char *name)
{
    return name + (*name == '$');
}

enum erlang_code erlang_code_of(const char *name);
