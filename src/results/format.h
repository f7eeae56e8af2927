/* The tables of the results file. docs/file-format.md says what each column means. */
#ifndef CM_FORMAT_H
#define CM_FORMAT_H

#include "src/results/table.h"

#define CM_FORMAT_NAME "clustermark"
enum { CM_FORMAT_VERSION = 1 };

struct cm_summary_row {
    int64_t index;
    char *workload, *impl, *params;
    int64_t ranks, nodes, group;
    char *label, *backend, *device, *timing;
    char *status, *reason, *source, *verified;
    int64_t samples;
    char *stop_reason;
    double time_s, time_mean_s, time_ci;
    double flops_per_s, bytes_per_s, busbw_bytes_per_s, peak_fraction;
    double power_w, energy_j, node_energy_j;
    int64_t slowest_rank;
    char *metrics;
    double flops, bytes, memory_bytes;
    double flops_per_j, idle_power_w, peak_power_w, power_limit_w, clock_mhz, throttled_fraction;
};

struct cm_rank_row {
    int64_t rank;
    char host[128];
    int64_t local_rank;
    char device[128], uuid[48], pci[24], cpus[96];
    int64_t threads;
    char isa[16];
    int64_t numa_node;
    char nic[32], switches[96], driver[32], kernel[72];
    double clock_offset_s;
    int64_t gpu_numa_node, self_bound;
    char network[32];
    int64_t gpu_direct;
};

struct cm_setting_row {
    char *name, *value;
    int64_t set;
    char *ranks;
};

struct cm_meter_row {
    int64_t meter;
    char source[64], scope[8], host[128], ranks[256];
    double power_limit_w, idle_power_w, resolution_s;
};

struct cm_telemetry_row {
    double time_s;
    int64_t meter;
    double power_w, energy_j, temperature_c, memory_temperature_c, clock_mhz, memory_clock_mhz;
    int64_t throttle_reasons;
};

struct cm_energy_row {
    int64_t meter;
    double counter_j, integral_j, power_w, start_s, window_s, iterations;
};

/* What a rank, a node or the job used in a case, by the meters of one scope. */
struct cm_account_row {
    char level[8], scope[8], host[128];
    int64_t rank, ranks, meters;
    double power_w, idle_power_w, peak_power_w, power_limit_w;
    double energy_j, counter_j, integral_j, flops_per_j; /* the joules are one iteration's */
    double clock_mhz, memory_clock_mhz, temperature_c;
    double observed_s, throttled_s;
    double power_cap_s, sw_thermal_s, hw_thermal_s, hw_slowdown_s, power_brake_s;
    double application_clocks_s, sync_boost_s;
};
extern const struct cm_table cm_account_table;

struct cm_wrong_row {
    int64_t rank;
    char host[128], buffer[32];
    int64_t index;
    double expected, actual;
};

struct cm_task_row {
    int64_t rank, iteration;
    char name[24];
    int64_t microbatch, chunk;
    double start_s, duration_s;
    double exposed_s, bubble_s, exposed_before_s, bubble_before_s;
};
enum { CM_TASK_NAME_BYTES = sizeof(struct cm_task_row){0}.name };
extern const struct cm_table cm_task_table;

struct cm_pair_row {
    int64_t round, source, destination;
    char source_host[64], destination_host[64];
    int64_t rail, hops;
    char status[8];
    int64_t samples;
    double start_s, time_s, time_mean_s, time_min_s, time_p99_s, time_ci, bytes_per_s;
};

struct cm_health_row {
    int64_t rank;
    char host[128], uuid[48], pci[24];
    int64_t loaded; /* 1: read just after work, before an idle link shifts down */
    double power_limit_w, default_power_limit_w;
    double max_clock_mhz, max_memory_clock_mhz;
    double application_clock_mhz, default_application_clock_mhz;
    double application_memory_clock_mhz, default_application_memory_clock_mhz;
    int64_t pcie_width, pcie_max_width, pcie_generation, pcie_max_generation, pcie_replays;
    int64_t nvlinks_up, nvlinks, nvlink_errors;
    int64_t ecc_enabled, ecc_corrected, ecc_uncorrected;
    int64_t remapped_rows, remap_pending, remap_failed;
    int64_t mig, nvml_gpus, pci_gpus;
};

struct cm_port_row {
    char host[128], nic[32];
    int64_t port;
    char state[16], physical_state[32], link_layer[16];
    double bits_per_s;
    int64_t pcie_width, pcie_max_width;
    int64_t symbol_errors, link_downed, link_recoveries, receive_errors, transmit_discards;
};

struct cm_checksum_row {
    int64_t rank;
    char host[128], checksum[20];
    char peers[20]; /* ranks with the same text must have the same checksum; empty: none must */
    int64_t repeatable, iterations, mismatches, first_mismatch;
    char first_checksum[20];
    int64_t received_mismatches;
    char device[128], algorithm[128];
    int64_t threads;
    char isa[16];
};

/* A rank of `check` that had no working GPU, and so took no part. */
struct cm_absent_row {
    char host[128];
    int64_t local_rank, task; /* the launcher's number: those in `ranks` close the gap */
    char uuid[48], pci[24], reason[512];
};
extern const struct cm_table cm_absent_table;

struct cm_finding_row {
    char *kind, *hosts, *ranks, *uuid, *pci, *switches, *test;
    double figure, reference;
    char *unit;
    double margin;
    char *basis, *evidence, *text;
    int64_t retests, certain;
};

/* A test that a verdict rests on, or that was left out. */
struct cm_judged_row {
    char *test, *outcome;
    int64_t subjects;
    double median, worst;
    char *unit, *bases, *note;
};
extern const struct cm_table cm_finding_table, cm_judged_table;

struct cm_warning_row {
    char *kind;
    int64_t loud; /* 1: the figures are likely far off, so it is printed with them */
    char *hosts, *text, *remedy;
};

extern const struct cm_table cm_summary_table, cm_rank_table, cm_setting_table, cm_meter_table,
    cm_telemetry_table, cm_energy_table, cm_wrong_table, cm_pair_table, cm_warning_table;
extern const struct cm_table cm_health_table, cm_port_table, cm_checksum_table;

#endif
