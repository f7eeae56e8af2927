/* A stored launch: its ranks, and the state of their GPUs and network cards. */
#include "config.h"

#include "src/verdict/evidence.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NVML's reasons for a low clock. A thermal slowdown in hardware sets SLOWDOWN too. */
enum { SLOWDOWN = 0x8, SW_THERMAL = 0x20, HW_THERMAL = 0x40, POWER_BRAKE = 0x80 };
#define READING_S 0.05

static const char *text_of(struct cm_evidence *evidence, struct cm_file *file, const char *group,
                           const char *name)
{
    char *text = cm_file_get_text(file, group, name);
    const char *kept = cm_intern(evidence, text);
    free(text);
    return kept;
}

static json_t *parsed(struct cm_evidence *evidence, const char *text)
{
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;
    json_array_append_new(evidence->kept_json, value);
    return value;
}

void cm_read_ending(struct cm_evidence *evidence, struct cm_past_launch *launch, const char *json)
{
    json_t *ending = parsed(evidence, json);
    if (!ending)
        return;
    launch->ending = cm_intern(evidence, json_string_value(json_object_get(ending, "text")));
    launch->ending_hosts = cm_intern(evidence, json_string_value(json_object_get(ending, "hosts")));
}

static int by_port(const void *a, const void *b)
{
    const struct cm_port_row *one = a, *other = b;
    int order = strcmp(one->host, other->host);
    order = order ? order : strcmp(one->nic, other->nic);
    return order ? order : (one->port > other->port) - (one->port < other->port);
}

static void read_ports(struct cm_file *file, const char *group, struct cm_past_launch *launch)
{
    struct cm_rows rows = cm_table_in(file, group, "ports", &cm_port_table);
    size_t size = cm_port_table.row_bytes;
    bool first = launch->ports.count == 0;
    if (first && rows.count)
        qsort(rows.data, rows.count, size, by_port);
    for (size_t i = 0; i < rows.count; i++) {
        const void *row = cm_rows_at(&rows, i);
        if (first)
            memcpy(cm_rows_add(&launch->first_ports), row, size);
        void *now = first ? cm_rows_add(&launch->ports)
                          : bsearch(row, launch->ports.data, launch->ports.count, size, by_port);
        if (now)
            memcpy(now, row, size);
    }
    cm_rows_free(&rows);
}

void cm_read_past_health(struct cm_evidence *evidence, struct cm_file *file, const char *group,
                         struct cm_past_launch *launch)
{
    struct cm_rows rows = cm_table_in(file, group, "health", &cm_health_table);
    const struct cm_health_row *row = cm_evidence_keep(evidence, rows.data);
    for (size_t i = 0; i < rows.count; i++, row++) {
        struct cm_seat *seat = cm_seat_of(launch, row->rank);
        if (!seat)
            continue;
        seat->first_health = seat->first_health ? seat->first_health : row;
        seat->health = row;
        if (row->loaded == 1 && row->pcie_generation > seat->loaded_pcie_generation)
            seat->loaded_pcie_generation = row->pcie_generation;
        if (!isnan(row->power_limit_w))
            seat->power_limit_w = row->power_limit_w;
    }
    read_ports(file, group, launch);
}

/* NULL unless the meter is of one rank's GPU. */
static struct cm_seat *seat_of_meter(const struct cm_past_launch *launch,
                                     const struct cm_meter_row *meter)
{
    char *end;
    long rank = strtol(meter->ranks, &end, 10);
    bool own = strcmp(meter->scope, "gpu") == 0 && end > meter->ranks && !*end;
    return own ? cm_seat_of(launch, rank) : NULL;
}

static void read_meters(struct cm_file *file, const char *group, struct cm_past_launch *launch)
{
    struct cm_rows meters = cm_table_in(file, group, "meters", &cm_meter_table);
    for (size_t i = 0; i < meters.count; i++) {
        const struct cm_meter_row *meter = cm_rows_at(&meters, i);
        struct cm_seat *seat = seat_of_meter(launch, meter);
        if (seat) {
            seat->power_limit_w = meter->power_limit_w;
            seat->readings = (struct cm_readings){.meter = (int)i + 1, .temperature_c = NAN};
        }
    }
    cm_rows_free(&meters);
}

void cm_read_past_telemetry(struct cm_file *file, int number, struct cm_past_launch *launch)
{
    int meters = 0;
    for (const struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++)
        if (!(s->observed_s > 0) && s->readings.meter > meters)
            meters = s->readings.meter;
    if (!launch->on_gpus || meters == 0)
        return;
    struct cm_readings **of_meter = cm_allocate(meters + 1, sizeof(struct cm_readings *));
    for (struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++)
        if (!(s->observed_s > 0))
            of_meter[s->readings.meter] = &s->readings;
    char group[32];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, number);
    struct cm_rows rows = cm_table_in(file, group, "telemetry", &cm_telemetry_table);
    for (size_t i = 0; i < rows.count; i++) {
        const struct cm_telemetry_row *row = cm_rows_at(&rows, i);
        struct cm_readings *tally =
            row->meter >= 0 && row->meter < meters ? of_meter[row->meter + 1] : NULL;
        if (!tally || row->throttle_reasons < 0)
            continue;
        tally->count++;
        tally->thermal += (row->throttle_reasons & (SW_THERMAL | HW_THERMAL)) != 0;
        tally->slowdown += (row->throttle_reasons & (SLOWDOWN | POWER_BRAKE)) != 0;
        tally->temperature_c = fmax(tally->temperature_c, row->temperature_c);
    }
    cm_rows_free(&rows);
    free(of_meter);
}

void cm_fall_back_on_telemetry(struct cm_past_launch *launch)
{
    for (struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++) {
        if (s->observed_s > 0 || s->readings.count == 0)
            continue;
        s->observed_s = READING_S * s->readings.count;
        s->thermal_s = READING_S * s->readings.thermal;
        s->slowdown_s = READING_S * s->readings.slowdown;
        s->temperature_c = fmax(s->temperature_c, s->readings.temperature_c);
    }
}

struct cm_past_launch *cm_read_past_launch(struct cm_evidence *evidence, struct cm_file *file,
                                           int number, int run, const char *path)
{
    char group[32];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, number);
    const char *log = text_of(evidence, file, group, "log");
    struct cm_rows ranks = cm_table_in(file, group, "ranks", &cm_rank_table);
    struct cm_past_launch *launch =
        cm_evidence_add_launch(evidence, *log ? evidence->runs : run, &ranks);
    cm_rows_free(&ranks);

    launch->imported = *log;
    launch->origin = *log ? log : cm_intern(evidence, path);
    launch->time_s = cm_file_get_real(file, group, *log ? "log_unix_s" : "clock_origin_unix_s");
    launch->roughly_timed = *log && !*text_of(evidence, file, group, "time");
    launch->on_gpus = strcmp(text_of(evidence, file, group, "backend"), "cuda") == 0;
    launch->check_level = (int)cm_file_get_integer(file, group, "check_level");
    launch->planned_cases = (int)cm_file_get_integer(file, group, "planned_cases");
    launch->line = (int)cm_file_get_integer(file, group, "line");
    launch->expect = text_of(evidence, file, group, "expect");
    launch->left_out = parsed(evidence, text_of(evidence, file, group, "left_out"));
    cm_read_ending(evidence, launch, text_of(evidence, file, group, "ending"));
    launch->warnings = cm_table_in(file, group, "warnings", &cm_warning_table);
    launch->absent = cm_table_in(file, group, "absent", &cm_absent_table);
    for (size_t i = 0; i < launch->absent.count; i++)
        cm_evidence_host(evidence, ((struct cm_absent_row *)launch->absent.data)[i].host);
    read_meters(file, group, launch);
    cm_read_past_health(evidence, file, group, launch);
    return launch;
}
