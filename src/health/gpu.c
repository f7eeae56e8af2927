#include "config.h"

#include "src/health/gpu.h"

#include "src/device/nics.h"
#include "src/device/nvml_library.h"
#include "src/support/files.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

/* From nvml.h. */
enum { GRAPHICS_CLOCK = 0, SM_CLOCK = 1, MEMORY_CLOCK = 2 };
enum { CORRECTED = 0, UNCORRECTED = 1, SINCE_THE_DRIVER_LOADED = 0 };
enum { MOST_NVLINKS = 36, NVLINK_COUNT_FIELD = 91, OLD_NVLINK_COUNTERS = 4 };
/* Replays, recoveries and CRC errors; from NVLink 5 on, bad packets and recoveries. */
static const unsigned nvlink_error_fields[] = {161, 162, 163, 208, 215};

static int64_t ask(const struct cm_gpu_probe *probe, const char *name)
{
    int (*call)(void *, unsigned *) = dlsym(probe->library, name);
    unsigned value;
    return call && call(probe->gpu, &value) == CM_NVML_SUCCESS ? (int64_t)value : -1;
}

/* For the calls that also give the mode that the next reset will bring. */
static int64_t ask_mode(const struct cm_gpu_probe *probe, const char *name)
{
    int (*call)(void *, unsigned *, unsigned *) = dlsym(probe->library, name);
    unsigned now, pending;
    return call && call(probe->gpu, &now, &pending) == CM_NVML_SUCCESS ? now != 0 : -1;
}

static double ask_watts(const struct cm_gpu_probe *probe, const char *name)
{
    int64_t milliwatts = ask(probe, name);
    return milliwatts > 0 ? (double)milliwatts / 1000 : NAN;
}

static double ask_clock(const struct cm_gpu_probe *probe, const char *name, int clock)
{
    int (*call)(void *, int, unsigned *) = dlsym(probe->library, name);
    unsigned megahertz;
    bool known = call && call(probe->gpu, clock, &megahertz) == CM_NVML_SUCCESS && megahertz;
    return known ? (double)megahertz : NAN;
}

/* A virtual machine may answer 0. */
static int64_t ask_pcie(const struct cm_gpu_probe *probe, const char *name)
{
    int64_t value = probe->c2c ? -1 : ask(probe, name);
    return value > 0 ? value : -1;
}

int64_t cm_gpu_probe_generation(const struct cm_gpu_probe *probe)
{
    return ask_pcie(probe, "nvmlDeviceGetCurrPcieLinkGeneration");
}

static void read_settings(const struct cm_gpu_probe *probe, struct cm_health_row *row)
{
    const char *set = "nvmlDeviceGetApplicationsClock";
    const char *usual = "nvmlDeviceGetDefaultApplicationsClock";
    row->power_limit_w = ask_watts(probe, "nvmlDeviceGetEnforcedPowerLimit");
    row->default_power_limit_w = ask_watts(probe, "nvmlDeviceGetPowerManagementDefaultLimit");
    row->max_clock_mhz = ask_clock(probe, "nvmlDeviceGetMaxClockInfo", SM_CLOCK);
    row->max_memory_clock_mhz = ask_clock(probe, "nvmlDeviceGetMaxClockInfo", MEMORY_CLOCK);
    row->application_clock_mhz = ask_clock(probe, set, GRAPHICS_CLOCK);
    row->default_application_clock_mhz = ask_clock(probe, usual, GRAPHICS_CLOCK);
    row->application_memory_clock_mhz = ask_clock(probe, set, MEMORY_CLOCK);
    row->default_application_memory_clock_mhz = ask_clock(probe, usual, MEMORY_CLOCK);
    row->mig = ask_mode(probe, "nvmlDeviceGetMigMode");
}

static void read_pcie(const struct cm_gpu_probe *probe, struct cm_health_row *row)
{
    row->pcie_width = ask_pcie(probe, "nvmlDeviceGetCurrPcieLinkWidth");
    row->pcie_max_width = ask_pcie(probe, "nvmlDeviceGetMaxPcieLinkWidth");
    row->pcie_generation = cm_gpu_probe_generation(probe);
    row->pcie_max_generation = ask_pcie(probe, "nvmlDeviceGetMaxPcieLinkGeneration");
    row->pcie_replays = ask(probe, "nvmlDeviceGetPcieReplayCounter");
}

/* To a total that is null until something has answered. */
static void add(int64_t *total, double count)
{
    if (count >= 0 && count < 0x1p53)
        *total = (*total < 0 ? 0 : *total) + (int64_t)count;
}

static int64_t sum_of_fields(const struct cm_gpu_probe *probe, struct cm_nvml_field *fields,
                             int count)
{
    int (*call)(void *, int, struct cm_nvml_field *) =
        dlsym(probe->library, "nvmlDeviceGetFieldValues");
    int64_t total = -1;
    if (count && call && call(probe->gpu, count, fields) == CM_NVML_SUCCESS)
        for (int i = 0; i < count; i++)
            add(&total, cm_nvml_field_value(&fields[i]));
    return total;
}

static int64_t nvlink_errors(const struct cm_gpu_probe *probe, const unsigned *links, int count)
{
    enum { KINDS = CM_LENGTH(nvlink_error_fields) };
    struct cm_nvml_field fields[MOST_NVLINKS * KINDS];
    for (int i = 0; i < count * KINDS; i++)
        fields[i] = (struct cm_nvml_field){nvlink_error_fields[i % KINDS], links[i / KINDS]};
    int64_t total = sum_of_fields(probe, fields, count * KINDS);

    /* Older cards have a call for each counter. */
    int (*call)(void *, unsigned, int, unsigned long long *) =
        total < 0 ? dlsym(probe->library, "nvmlDeviceGetNvLinkErrorCounter") : NULL;
    unsigned long long errors;
    for (int i = 0; call && i < count; i++)
        for (int counter = 0; counter < OLD_NVLINK_COUNTERS; counter++)
            if (call(probe->gpu, links[i], counter, &errors) == CM_NVML_SUCCESS)
                add(&total, (double)errors);
    return total;
}

/* Links need not be numbered without gaps, and one that is down may not answer at all. */
static void read_nvlinks(const struct cm_gpu_probe *probe, struct cm_health_row *row)
{
    int (*state)(void *, unsigned, unsigned *) = dlsym(probe->library, "nvmlDeviceGetNvLinkState");
    unsigned links[MOST_NVLINKS], active;
    int count = 0;
    row->nvlinks_up = -1;
    for (unsigned link = 0; state && link < MOST_NVLINKS; link++) {
        if (state(probe->gpu, link, &active) == CM_NVML_SUCCESS) {
            links[count++] = link;
            add(&row->nvlinks_up, active != 0);
        }
    }
    row->nvlinks = sum_of_fields(probe, &(struct cm_nvml_field){NVLINK_COUNT_FIELD}, 1);
    if (count > 0 && count > row->nvlinks)
        row->nvlinks = count;
    row->nvlink_errors = nvlink_errors(probe, links, count);
}

static int64_t ask_ecc(const struct cm_gpu_probe *probe, int type)
{
    int (*call)(void *, int, int, unsigned long long *) =
        dlsym(probe->library, "nvmlDeviceGetTotalEccErrors");
    unsigned long long errors;
    int64_t total = -1;
    if (call && call(probe->gpu, type, SINCE_THE_DRIVER_LOADED, &errors) == CM_NVML_SUCCESS)
        add(&total, (double)errors);
    return total;
}

static void read_memory(const struct cm_gpu_probe *probe, struct cm_health_row *row)
{
    row->ecc_enabled = ask_mode(probe, "nvmlDeviceGetEccMode");
    row->ecc_corrected = ask_ecc(probe, CORRECTED);
    row->ecc_uncorrected = ask_ecc(probe, UNCORRECTED);

    int (*call)(void *, unsigned *, unsigned *, unsigned *, unsigned *) =
        dlsym(probe->library, "nvmlDeviceGetRemappedRows");
    unsigned corrected, uncorrected, pending, failed;
    bool known =
        call && call(probe->gpu, &corrected, &uncorrected, &pending, &failed) == CM_NVML_SUCCESS;
    row->remapped_rows = known ? (int64_t)corrected + uncorrected : -1;
    row->remap_pending = known ? pending != 0 : -1;
    row->remap_failed = known ? failed != 0 : -1;
}

void cm_gpu_probe_read(const struct cm_gpu_probe *probe, struct cm_health_row *row)
{
    read_settings(probe, row);
    read_pcie(probe, row);
    read_nvlinks(probe, row);
    read_memory(probe, row);
    int (*count)(unsigned *) = dlsym(probe->library, "nvmlDeviceGetCount_v2");
    unsigned gpus;
    row->nvml_gpus = count && count(&gpus) == CM_NVML_SUCCESS ? (int64_t)gpus : -1;
    row->pci_gpus = probe->pci_gpus;
}

/* NVIDIA's display and 3D controllers: NVSwitches are bridges. Having a GPU, none means hidden. */
static int64_t count_pci_gpus(void)
{
    enum { NVIDIA = 0x10de, DISPLAY_CLASS = 3 };
    char *path = cm_format("%s/bus/pci/devices", cm_sysfs_root());
    DIR *folder = opendir(path);
    int64_t count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count +=
            cm_read_number("%s/%s/vendor", path, entry->d_name) == NVIDIA &&
            floor(cm_read_number("%s/%s/class", path, entry->d_name) / 0x10000) == DISPLAY_CLASS;
    if (folder)
        closedir(folder);
    free(path);
    return count ? count : -1;
}

int64_t cm_gpu_own_lanes(const char *pci)
{
    enum { MOST_LANES = 32 };
    char *address = cm_format("%s", pci);
    for (char *letter = address; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    double lanes = cm_read_number("%s/bus/pci/devices/%s/max_link_width", cm_sysfs_root(), address);
    free(address);
    return lanes >= 1 && lanes <= MOST_LANES ? (int64_t)lanes : -1;
}

bool cm_gpu_probe_open(struct cm_gpu_probe *probe, const char *pci)
{
    /* The meter has given the reason already. */
    struct cm_error ignored = {0};
    *probe = (struct cm_gpu_probe){cm_nvml_start(&ignored)};
    if (!probe->library)
        return false;
    probe->gpu = cm_nvml_find_gpu(probe->library, pci, &ignored);
    if (!probe->gpu) {
        cm_gpu_probe_close(probe);
        return false;
    }
    /* Its struct is one unsigned. */
    probe->c2c = ask(probe, "nvmlDeviceGetC2cModeInfoV") > 0;
    probe->pci_gpus = count_pci_gpus();
    return true;
}

void cm_gpu_probe_close(struct cm_gpu_probe *probe)
{
    cm_nvml_stop(probe->library);
}

double cm_pcie_bytes_per_s(int64_t generation, int64_t lanes)
{
    static const double lane_bits_per_s[] = {
        2.5e9 * 8 / 10,   5e9 * 8 / 10,     8e9 * 128 / 130,
        16e9 * 128 / 130, 32e9 * 128 / 130, 64e9 * 242 / 256,
    };
    if (generation < 1 || generation > CM_LENGTH(lane_bits_per_s) || lanes < 1)
        return NAN;
    return lane_bits_per_s[generation - 1] / 8 * (double)lanes;
}
