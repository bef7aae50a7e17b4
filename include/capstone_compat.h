/* Capstone 4 to 6, under the names of 6, which calls ARM64 AArch64. */
#pragma once

#include <capstone.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#define AARCH64_REG(name) ARM64_REG_##name
#else
#define AARCH64_REG(name) AARCH64_REG_##name
#endif
