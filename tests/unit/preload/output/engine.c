/* Stands in for the engine, which the output stage asks to read the host's memory. These tests have no host.
 */
#include "preload/engine/claim.h"

void claim_apply(const struct claim *claim)
{
    (void)claim;
}
