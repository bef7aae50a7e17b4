/* A quick hash for tables and for noticing change. It may differ between releases: never store it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size);
