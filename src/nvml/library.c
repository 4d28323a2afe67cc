#include "nvml/library.h"

#include <dlfcn.h>
#include <stdio.h>

#include "nvml/old_glibc.h"

static void *find(void *library, const char *name, const char *older_name)
{
    void *call = dlsym(library, name);

    return call || !*older_name ? call : dlsym(library, older_name);
}

#define AS_LOOKUP(member, name, older_name, parameters) \
    nvml->member = (int(*) parameters)find(library, name, older_name);

bool nvml_open(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

    if (!library) {
        puts(dlerror());
        return false;
    }
    NVML_CALLS(AS_LOOKUP)
    if (!nvml->init || !nvml->computing) {
        puts("this driver's NVML is too old");
        return false;
    }
    int status = nvml->init();

    if (status != NVML_SUCCESS)
        printf("NVML did not start, with error %d\n", status);
    return status == NVML_SUCCESS;
}
