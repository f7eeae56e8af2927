#include "config.h"

#include "src/device/nvml_library.h"

#include "src/support/text.h"

#include <dlfcn.h>
#include <math.h>

double cm_nvml_field_value(const struct cm_nvml_field *field)
{
    if (field->status != CM_NVML_SUCCESS)
        return NAN;
    switch (field->type) {
    case 0:
        return field->value.real;
    case 1:
        return field->value.narrow;
    case 2:
    case 3:
        return (double)field->value.wide;
    case 4:
        return (double)field->value.signed_wide;
    case 5:
        return field->value.signed_narrow;
    case 6:
        return field->value.half;
    default:
        return NAN;
    }
}

enum { NO_SUCH_FUNCTION = 13 };

/* It works without NVML having started. */
static const char *explain(void *library, int status)
{
    const char *(*text_of)(int) = dlsym(library, "nvmlErrorString");
    return text_of ? text_of(status) : "no reason given";
}

void *cm_nvml_start(struct cm_error *why_not)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) {
        cm_error_set(why_not, "%s", dlerror());
        return NULL;
    }
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int status = start ? start() : NO_SUCH_FUNCTION;
    if (status == CM_NVML_SUCCESS)
        return library;
    cm_error_set(why_not, "NVML does not start: %s (error %d)", explain(library, status), status);
    return NULL;
}

/* The library stays loaded, since NCCL may be using it too. */
void cm_nvml_stop(void *library)
{
    int (*shut_down)(void) = dlsym(library, "nvmlShutdown");
    if (shut_down)
        shut_down();
}

void *cm_nvml_find_gpu(void *library, const char *pci, struct cm_error *why_not)
{
    int (*find)(const char *, void **) = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
    void *gpu;
    int status = find ? find(pci, &gpu) : NO_SUCH_FUNCTION;
    if (status == CM_NVML_SUCCESS)
        return gpu;
    cm_error_set(why_not, "NVML does not find the GPU at %s: %s (error %d)", pci,
                 explain(library, status), status);
    return NULL;
}

void cm_nvml_driver(void *library, char *version, size_t size)
{
    int (*get)(char *, unsigned) = dlsym(library, "nvmlSystemGetDriverVersion");
    char text[80]; /* as much as NVML asks for */
    if (get && get(text, sizeof text) == CM_NVML_SUCCESS)
        cm_copy_text(version, size, text);
}
