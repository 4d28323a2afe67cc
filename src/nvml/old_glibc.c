#include "nvml/old_glibc.h"

#ifndef FIRST_GLIBC
#define first_start_main __real___libc_start_main
#endif

/* The start-up code is already compiled, so the linker's --wrap leads its call here. */
typedef int start_main(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                       void *stack_end);
start_main first_start_main, wrapped_start_main __asm__("__wrap___libc_start_main");

int wrapped_start_main(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                       void *stack_end)
{
    return first_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}
