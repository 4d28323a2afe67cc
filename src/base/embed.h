/* Files that the build puts inside a program. */
#pragma once

#include "base/span.h"

#define EMBED(name, path)                                                      \
    __asm__(".section .rodata\n" #name "_start:\n.incbin \"" path "\"\n" #name \
            "_end:\n.previous\n");                                             \
    extern const char name##_start[] __attribute__((visibility("hidden")));    \
    extern const char name##_end[] __attribute__((visibility("hidden")))
#define EMBEDDED(name) \
    ((struct span){name##_start, (uintptr_t)name##_end - (uintptr_t)name##_start})
