#include "config.h"

#include "src/launch/problems.h"

#include "src/launch/warnings.h"
#include "src/support/hostlist.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_NAMED = 4 };

/* Each of these gives what is wrong with a row, to free, or NULL. A null is never wrong. */
typedef char *symptom(const void *row);

static char *narrow(int64_t lanes, int64_t most)
{
    return lanes > 0 && lanes < most
               ? cm_format("has %" PRId64 " of its %" PRId64 " PCIe lanes", lanes, most)
               : NULL;
}

static char *counted(int64_t count, const char *what)
{
    return count > 0 ? cm_format("has counted %" PRId64 " %s%s", count, what, count > 1 ? "s" : "")
                     : NULL;
}

static char *narrow_gpu(const void *row)
{
    const struct cm_health_row *gpu = row;
    return narrow(gpu->pcie_width, gpu->pcie_max_width);
}

static char *low_power_limit(const void *row)
{
    const struct cm_health_row *gpu = row;
    return gpu->power_limit_w < gpu->default_power_limit_w
               ? cm_format("is limited to %.0f W of its default %.0f W", gpu->power_limit_w,
                           gpu->default_power_limit_w)
               : NULL;
}

static char *low_clocks(const void *row)
{
    const struct cm_health_row *gpu = row;
    if (gpu->application_clock_mhz < gpu->default_application_clock_mhz)
        return cm_format("has its clock set to %.0f MHz of its default %.0f MHz",
                         gpu->application_clock_mhz, gpu->default_application_clock_mhz);
    if (gpu->application_memory_clock_mhz < gpu->default_application_memory_clock_mhz)
        return cm_format("has its memory clock set to %.0f MHz of its default %.0f MHz",
                         gpu->application_memory_clock_mhz,
                         gpu->default_application_memory_clock_mhz);
    return NULL;
}

static char *nvlinks_down(const void *row)
{
    const struct cm_health_row *gpu = row;
    return gpu->nvlinks_up >= 0 && gpu->nvlinks_up < gpu->nvlinks
               ? cm_format("has %" PRId64 " of its %" PRId64 " NVLinks up", gpu->nvlinks_up,
                           gpu->nvlinks)
               : NULL;
}

static char *nvlink_errors(const void *row)
{
    return counted(((const struct cm_health_row *)row)->nvlink_errors, "NVLink error");
}

static char *uncorrected(const void *row)
{
    return counted(((const struct cm_health_row *)row)->ecc_uncorrected, "uncorrected ECC error");
}

static char *remapping(const void *row)
{
    const struct cm_health_row *gpu = row;
    if (gpu->remap_failed == 1)
        return cm_format("has failed to remap a row of its memory");
    return gpu->remap_pending == 1 ? cm_format("has a row of memory waiting to be remapped") : NULL;
}

static char *partitioned(const void *row)
{
    return ((const struct cm_health_row *)row)->mig == 1 ? cm_format("is in MIG mode") : NULL;
}

/* One that is disabled was meant to be. */
static char *port_down(const void *row)
{
    const struct cm_port_row *port = row;
    if (!port->state[0] || strcmp(port->state, "active") == 0 ||
        strcmp(port->physical_state, "disabled") == 0)
        return NULL;
    return port->physical_state[0] ? cm_format("is %s (%s)", port->state, port->physical_state)
                                   : cm_format("is %s", port->state);
}

static char *narrow_card(const void *row)
{
    const struct cm_port_row *port = row;
    return narrow(port->pcie_width, port->pcie_max_width);
}

static char *port_errors(const void *row)
{
    const struct cm_port_row *port = row;
    char *text = counted(port->symbol_errors, "symbol error");
    text = text ? text : counted(port->receive_errors, "receive error");
    return text ? text : counted(port->link_recoveries, "retraining");
}

static const struct check {
    const char *kind;
    bool of_ports;
    symptom *find;
    const char *remedy;
} checks[] = {
    {"ecc", false, uncorrected, "Reset the GPU, and have it replaced if they come back"},
    {"remapped_rows", false, remapping,
     "Reset the GPU if a row is waiting; have it replaced if one has failed"},
    {"gpu_pcie", false, narrow_gpu, "Reseat the GPU or its riser"},
    {"nvlink_down", false, nvlinks_down,
     "Look at nvidia-smi nvlink -s, and at the fabric manager's log. Cards with bridges may leave "
     "some unused"},
    {"nvlink_errors", false, nvlink_errors, "See whether they rise under load: clustermark check"},
    {"low_power_limit", false, low_power_limit,
     "Unless that is meant, have an administrator restore it (nvidia-smi -pl)"},
    {"low_clocks", false, low_clocks,
     "Unless that is meant, have an administrator restore it (nvidia-smi -rac)"},
    {"mig", false, partitioned, "Figures will be a slice's. Turn MIG off to measure the whole GPU"},
    {"port_down", true, port_down,
     "Unless it is unused, check its cable and, if it is at init, the subnet manager"},
    {"card_pcie", true, narrow_card, "Reseat the card, or move it to a slot with all its lanes"},
    {"port_errors", true, port_errors, "See whether they rise under load: clustermark check"},
};

static char *name_of(const struct check *check, const void *row, const char **host)
{
    const struct cm_port_row *port = row;
    const struct cm_health_row *gpu = row;
    *host = check->of_ports ? port->host : gpu->host;
    return check->of_ports ? cm_format("%s port %" PRId64, port->nic, port->port)
                           : cm_format("GPU %s", gpu->pci);
}

static void run_check(const struct check *check, const struct cm_rows *rows,
                      struct cm_rows *warnings)
{
    struct cm_words hosts = {0};
    char *text = cm_format("%s", "");
    for (size_t i = 0; i < rows->count; i++) {
        char *found = check->find(cm_rows_at(rows, i));
        if (!found)
            continue;
        const char *host;
        char *name = name_of(check, cm_rows_at(rows, i), &host);
        if (hosts.count < MOST_NAMED) {
            char *longer =
                cm_format("%s%s%s's %s %s", text, hosts.count ? "; " : "", host, name, found);
            free(text);
            text = longer;
        }
        cm_words_add(&hosts, "%s", host);
        free(name);
        free(found);
    }
    if (hosts.count) {
        char *all = hosts.count > MOST_NAMED
                        ? cm_format("%s; and %d more", text, hosts.count - MOST_NAMED)
                        : cm_format("%s", text);
        char *list = cm_hosts_format(&hosts);
        cm_add_warning(warnings, list, (struct cm_warning){check->kind, false, all, check->remedy});
        free(list);
        free(all);
    }
    free(text);
    cm_words_free(&hosts);
}

/* Cards that have no bridge between them have links too, all down. */
static bool uses_nvlink(const struct cm_rows *gpus)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (((const struct cm_health_row *)cm_rows_at(gpus, i))->nvlinks_up > 0)
            return true;
    return false;
}

void cm_warn_of_narrow_slot(const struct cm_team *team, const struct cm_inventory *own,
                            struct cm_rows *warnings)
{
    const struct cm_health_row *gpu = own->gpus.count ? cm_rows_at(&own->gpus, 0) : NULL;
    int64_t slot = gpu ? gpu->pcie_max_width : -1;
    int64_t lanes = slot > 0 ? cm_gpu_own_lanes(gpu->pci) : -1;
    char *text = slot > 0 && slot < lanes
                     ? cm_format("GPU %s has %" PRId64 " PCIe lanes, but its slot only %" PRId64,
                                 gpu->pci, lanes, slot)
                     : NULL;
    cm_warn(team, warnings,
            (struct cm_warning){"gpu_slot", false, text,
                                "Unless the server is built so, move it to a wider slot, or look "
                                "at the slot's bifurcation in the BIOS"});
    free(text);
}

void cm_find_health_problems(const struct cm_inventory *inventory, struct cm_rows *warnings)
{
    for (const struct check *check = checks; check < checks + CM_LENGTH(checks); check++)
        if (check->find != nvlinks_down || uses_nvlink(&inventory->gpus))
            run_check(check, check->of_ports ? &inventory->ports : &inventory->gpus, warnings);
}
