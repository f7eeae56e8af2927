#include "config.h"

#include "src/verdict/symptoms.h"

#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A moment of throttling is evidence; this share of the time under test is a fault. */
#define THROTTLED_SHARE 0.1

/* Unknown values, which are NaN or negative, are left out. */
static void add_value(json_t *lists, const char *name, double value)
{
    if (!(value >= 0 && isfinite(value)))
        return;
    if (!json_object_get(lists, name))
        json_object_set_new_nocheck(lists, name, json_array());
    json_array_append_new(json_object_get(lists, name), json_real(value));
}

static const char *model_of(const struct cm_presence *presence)
{
    return presence->seats.count ? ((const struct cm_seat *)presence->seats.items[0])->model : "";
}

static const char *port_name(struct cm_inquiry *inquiry, const struct cm_port_row *port)
{
    return cm_phrase(inquiry, "%s port %" PRId64, port->nic, port->port);
}

static bool is_active(const struct cm_port_row *port)
{
    return strcmp(port->state, "active") == 0;
}

static json_t *norms_of(const struct cm_inquiry *inquiry, const char *model)
{
    if (!json_object_get(inquiry->norms, model))
        json_object_set_new_nocheck(inquiry->norms, model, json_object());
    return json_object_get(inquiry->norms, model);
}

static void add_node(struct cm_inquiry *inquiry, const struct cm_presence *presence)
{
    json_t *lists = norms_of(inquiry, model_of(presence));
    if (presence->launch->check_level >= 0)
        add_value(lists, "ranks", presence->seats.count + presence->absent.count);
    if (presence->launch->ports.count)
        add_value(lists, "active_ports", presence->active_ports);
    for (const struct cm_port_row *p = presence->ports;
         p && p < presence->ports + presence->port_count; p++) {
        add_value(lists, cm_phrase(inquiry, "%s is active", port_name(inquiry, p)), is_active(p));
        add_value(lists, port_name(inquiry, p), p->bits_per_s);
    }
    for (int i = 0; i < presence->seats.count; i++) {
        const struct cm_seat *seat = presence->seats.items[i];
        lists = norms_of(inquiry, seat->model);
        add_value(lists, "power_limit_w", seat->power_limit_w);
        if (seat->health)
            add_value(lists, "nvlinks_up", (double)seat->health->nvlinks_up);
        if (seat->health && i == 0) {
            add_value(lists, "pci_gpus", (double)seat->health->pci_gpus);
            add_value(lists, "nvml_gpus", (double)seat->health->nvml_gpus);
        }
    }
}

void cm_find_norms(struct cm_inquiry *inquiry)
{
    for (int i = 0; i < inquiry->presences.count; i++)
        add_node(inquiry, inquiry->presences.items[i]);
    const char *model, *name;
    json_t *lists, *list;
    json_object_foreach (inquiry->norms, model, lists) {
        json_object_foreach (lists, name, list) {
            int count = (int)json_array_size(list);
            double *values = cm_allocate(count, sizeof *values);
            for (int i = 0; i < count; i++)
                values[i] = json_real_value(json_array_get(list, i));
            json_array_insert_new(list, 0, json_real(cm_upper_median(values, count)));
            free(values);
        }
    }
}

double cm_norm(const struct cm_inquiry *inquiry, const char *model, const char *name)
{
    const json_t *list = json_object_get(json_object_get(inquiry->norms, model), name);
    return list ? json_real_value(json_array_get(list, 0)) : NAN;
}

static void add(struct cm_symptoms *found, struct cm_symptom symptom)
{
    if (found->count < CM_MOST_SYMPTOMS)
        found->items[found->count++] = symptom;
}

/* Of a counter. */
static void add_rise(struct cm_inquiry *inquiry, struct cm_symptoms *found,
                     struct cm_symptom symptom, int64_t before, int64_t now)
{
    if (before < 0 || now <= before)
        return;
    symptom.text =
        cm_phrase(inquiry, "%s rose by %" PRId64 " during the run", symptom.text, now - before);
    add(found, symptom);
}

bool cm_is_throttled(const struct cm_seat *seat)
{
    return fmax(seat->thermal_s, seat->slowdown_s) / seat->observed_s >= THROTTLED_SHARE;
}

static void examine_heat(struct cm_inquiry *inquiry, const struct cm_seat *seat,
                         struct cm_symptoms *found)
{
    double seconds = fmax(seat->thermal_s, seat->slowdown_s);
    if (!(seconds > 0))
        return;
    double share = fmin(seconds / seat->observed_s, 1);
    const char *heat =
        isnan(seat->temperature_c) ? "" : cm_phrase(inquiry, ", at %.0f C", seat->temperature_c);
    add(found,
        (struct cm_symptom){cm_is_throttled(seat) ? CM_THROTTLE_FAULT : CM_MERE_EVIDENCE,
                            cm_phrase(inquiry, "%s for %.0f%% of the time%s",
                                      2 * seat->thermal_s >= seconds
                                          ? "thermal throttling"
                                          : "throttled by a hardware slowdown or the power brake",
                                      ceil(100 * share), heat),
                            NULL, "%", 100 * share, 100 * THROTTLED_SHARE});
}

/* A limit that all have is the site's choice. */
static void examine_settings(struct cm_inquiry *inquiry, const struct cm_seat *seat,
                             struct cm_symptoms *found)
{
    const struct cm_health_row *now = seat->health;
    double limit_w = seat->power_limit_w, usual_w = cm_norm(inquiry, seat->model, "power_limit_w");
    double default_w = now ? now->default_power_limit_w : NAN;
    bool odd = limit_w < 0.99 * usual_w && !(limit_w >= default_w);
    if (odd || limit_w < 0.99 * default_w)
        add(found, (struct cm_symptom){
                       odd ? CM_POWER_LIMIT_FAULT : CM_MERE_EVIDENCE,
                       cm_phrase(inquiry, "power limit lowered to %.0f W, from %s %.0f W", limit_w,
                                 odd ? "its peers'" : "the default", odd ? usual_w : default_w),
                       NULL, "W", limit_w, odd ? usual_w : default_w});
    if (!now)
        return;
    const double clocks[][2] = {
        {now->application_clock_mhz, now->default_application_clock_mhz},
        {now->application_memory_clock_mhz, now->default_application_memory_clock_mhz}};
    for (int i = 0; i < CM_LENGTH(clocks); i++)
        if (clocks[i][0] < clocks[i][1])
            add(found, (struct cm_symptom){
                           CM_MERE_EVIDENCE,
                           cm_phrase(inquiry, "application %sclock set to %.0f MHz of %.0f",
                                     i ? "memory " : "", clocks[i][0], clocks[i][1])});
    if (now->mig == 1)
        add(found, (struct cm_symptom){CM_MERE_EVIDENCE, "partitioned by MIG"});
}

static void examine_memory(struct cm_inquiry *inquiry, const struct cm_seat *seat,
                           struct cm_symptoms *found)
{
    const struct cm_health_row *now = seat->health;
    if (now->ecc_uncorrected > 0)
        add(found, (struct cm_symptom){CM_ECC_FAULT,
                                       cm_phrase(inquiry, "%" PRId64 " uncorrected ECC error%s",
                                                 now->ecc_uncorrected,
                                                 now->ecc_uncorrected > 1 ? "s" : ""),
                                       NULL, "errors", (double)now->ecc_uncorrected, 0});
    if (now->remap_failed == 1)
        add(found, (struct cm_symptom){CM_REMAP_FAULT, "a row of memory could not be remapped"});
    if (now->remap_pending == 1)
        add(found,
            (struct cm_symptom){CM_REMAP_FAULT, "a remapped row of memory waits for a reset"});
    if (now->remapped_rows > 0)
        add(found,
            (struct cm_symptom){CM_MERE_EVIDENCE,
                                cm_phrase(inquiry, "remapped rows: %" PRId64, now->remapped_rows)});
    if (now->ecc_corrected > 0)
        add(found, (struct cm_symptom){
                       CM_MERE_EVIDENCE,
                       cm_phrase(inquiry, "corrected ECC errors: %" PRId64, now->ecc_corrected)});
}

static void examine_links(struct cm_inquiry *inquiry, const struct cm_seat *seat,
                          struct cm_symptoms *found)
{
    const struct cm_health_row *now = seat->health, *before = seat->first_health;
    if (now->pcie_width > 0 && now->pcie_width < now->pcie_max_width)
        add(found, (struct cm_symptom){
                       CM_PCIE_FAULT,
                       cm_phrase(inquiry, "narrow PCIe link, x%" PRId64 " of x%" PRId64,
                                 now->pcie_width, now->pcie_max_width),
                       NULL, "lanes", (double)now->pcie_width, (double)now->pcie_max_width});
    if (seat->loaded_pcie_generation > 0 && seat->loaded_pcie_generation < now->pcie_max_generation)
        add(found, (struct cm_symptom){
                       CM_MERE_EVIDENCE,
                       cm_phrase(inquiry, "PCIe generation %" PRId64 " of %" PRId64 " under load",
                                 seat->loaded_pcie_generation, now->pcie_max_generation)});
    /* Some models never use all their links. */
    double up = (double)now->nvlinks_up;
    double usual = fmax(cm_norm(inquiry, seat->model, "nvlinks_up"), (double)before->nvlinks_up);
    if (up >= 0 && (up < usual || (up > 0 && now->nvlinks_up < now->nvlinks)))
        add(found, (struct cm_symptom){up < usual ? CM_NVLINK_FAULT : CM_MERE_EVIDENCE,
                                       cm_phrase(inquiry, "NVLink down, %.0f of %.0f up", up,
                                                 up < usual ? usual : (double)now->nvlinks),
                                       NULL, "links", up, usual});
    add_rise(inquiry, found, (struct cm_symptom){CM_MERE_EVIDENCE, "NVLink errors"},
             before->nvlink_errors, now->nvlink_errors);
    add_rise(inquiry, found, (struct cm_symptom){CM_MERE_EVIDENCE, "PCIe replays"},
             before->pcie_replays, now->pcie_replays);
}

void cm_examine_gpu(struct cm_inquiry *inquiry, const struct cm_seat *seat,
                    struct cm_symptoms *found)
{
    if (seat->health) {
        examine_memory(inquiry, seat, found);
        examine_links(inquiry, seat, found);
    }
    examine_heat(inquiry, seat, found);
    examine_settings(inquiry, seat, found);
}

static void examine_port(struct cm_inquiry *inquiry, const struct cm_port_row *before,
                         const struct cm_port_row *now, const char *model,
                         struct cm_symptoms *found)
{
    const char *name = port_name(inquiry, now);
    double usual = cm_norm(inquiry, model, name);
    if (now->bits_per_s < 0.99 * usual)
        add(found,
            (struct cm_symptom){CM_PORT_FAULT,
                                cm_phrase(inquiry, "%s runs at %.0f Gb/s, below its peers' %.0f",
                                          name, now->bits_per_s / 1e9, usual / 1e9),
                                now->nic, "bit/s", now->bits_per_s, usual});
    if (now->pcie_width > 0 && now->pcie_width < now->pcie_max_width)
        add(found, (struct cm_symptom){
                       CM_MERE_EVIDENCE,
                       cm_phrase(inquiry, "%s has a narrow PCIe link, x%" PRId64 " of x%" PRId64,
                                 now->nic, now->pcie_width, now->pcie_max_width),
                       now->nic});
    const struct {
        const char *what;
        int64_t before, now;
    } counters[] = {
        {"losses of the link", before->link_downed, now->link_downed},
        {"link recoveries", before->link_recoveries, now->link_recoveries},
        {"symbol errors", before->symbol_errors, now->symbol_errors},
        {"receive errors", before->receive_errors, now->receive_errors},
        {"transmit discards", before->transmit_discards, now->transmit_discards},
    };
    for (int i = 0; i < CM_LENGTH(counters); i++)
        add_rise(inquiry, found,
                 (struct cm_symptom){i ? CM_MERE_EVIDENCE : CM_PORT_FAULT,
                                     cm_phrase(inquiry, "%s: %s", name, counters[i].what),
                                     now->nic},
                 counters[i].before, counters[i].now);
}

/* Sites leave ports down on purpose, and do not always name their cards alike. */
void cm_examine_ports(struct cm_inquiry *inquiry, const struct cm_presence *presence,
                      struct cm_symptoms *found)
{
    const char *model = model_of(presence);
    double usual = presence->launch->ports.count ? cm_norm(inquiry, model, "active_ports") : NAN;
    bool few = presence->active_ports < usual, named = false;
    for (int i = 0; i < presence->port_count; i++) {
        const struct cm_port_row *now = &presence->ports[i], *before = &presence->first_ports[i];
        if (is_active(now)) {
            examine_port(inquiry, before, now, model, found);
            continue;
        }
        const char *name = port_name(inquiry, now);
        if (is_active(before) ||
            (few && cm_norm(inquiry, model, cm_phrase(inquiry, "%s is active", name)) > 0)) {
            add(found,
                (struct cm_symptom){CM_PORT_FAULT,
                                    cm_phrase(inquiry, "%s is %s (%s)", name, now->state,
                                              is_active(before) ? "it was active at the start"
                                                                : "its peers are active"),
                                    now->nic});
            named = true;
        }
    }
    if (few && !named)
        add(found, (struct cm_symptom){
                       CM_PORT_FAULT,
                       cm_phrase(inquiry, "%d active network ports, where its peers have %.0f",
                                 presence->active_ports, usual),
                       "", "ports", presence->active_ports, usual});
}
