/* Source lines of a compiled method, for the jitdump. Inlined code has the file and line of its own method.
 */
#pragma once

#include "reported_symbol.h"
#include "runtimes/hotspot/host/jvmti.h"

/* Reports `symbol`, with the lines that the event's `records` give. */
void jvm_report_with_lines(struct java_interface *jvmti, const struct jvmti_record *records,
                           struct reported_symbol symbol);
