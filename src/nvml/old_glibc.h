/* The helper runs with the node's C library, which may be older than the builder's. glibc 2.34 gave
 * these functions new versions, so their first ones are asked for. */
#pragma once

#include <features.h>

#if defined(__GLIBC__) && defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__GLIBC__) && defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#ifdef FIRST_GLIBC
__asm__(".symver dlopen,dlopen@" FIRST_GLIBC "\n.symver dlsym,dlsym@" FIRST_GLIBC
        "\n.symver dlerror,dlerror@" FIRST_GLIBC
        "\n.symver first_start_main,__libc_start_main@" FIRST_GLIBC);
#endif
