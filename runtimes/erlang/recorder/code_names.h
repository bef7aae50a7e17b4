/* What the name that Erlang gave a piece of code says of it. */
#pragma once

enum erlang_code {
    ERLANG_UNKNOWN,   /* not a name of Erlang's */
    ERLANG_FUNCTION,  /* "lists:sort/2" */
    ERLANG_FRAGMENT,  /* code that functions share: "global::garbage_collect", "lists::codeFooter" */
    ERLANG_SCHEDULER, /* the loop that picks the next process */
    ERLANG_BOTTOM,    /* where a process's first function returns to */
};

enum erlang_code erlang_code_of(const char *name);
