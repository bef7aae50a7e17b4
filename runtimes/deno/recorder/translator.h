/* Makes of V8's log the messages that Node.js's code events give, so that one decoder serves both. */
#pragma once

#include "runtimes/v8/recorder/catalog.h"

/* It starts zeroed. */
struct log_translator {
    struct hashmap isolates;
    struct hashmap bytecodes; /* from a SharedFunctionInfo to the first instruction of its bytecode */
    struct hashmap functions; /* and back */
    uint64_t invented;
    struct bytes message;
};

void log_translator_take(struct log_translator *translator, struct v8_catalog *catalog, struct code note);
void log_translator_free(struct log_translator *translator);
