#include "cli/command.h"

__asm__(".section .rodata\n"
        "agent_image_start:\n"
        ".incbin \"" AGENT_IMAGE_PATH "\"\n"
        "agent_image_end:\n"
        ".previous\n");

extern const char agent_image_start[] __attribute__((visibility("hidden")));
extern const char agent_image_end[] __attribute__((visibility("hidden")));

struct span agent_image(void)
{
    return (struct span){agent_image_start,
                         (uintptr_t)agent_image_end - (uintptr_t)agent_image_start};
}
