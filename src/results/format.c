#include "src/results/format.h"

#include "src/results/columns.h"

#define ROW struct cm_summary_row
static const struct cm_column summary[] = {
    NAMED("case", index, CM_INTEGER_COLUMN),
    TEXT(workload),
    TEXT(impl),
    JSON(params),
    INTEGER(ranks),
    INTEGER(nodes),
    INTEGER(group),
    TEXT(label),
    TEXT(backend),
    TEXT(device),
    TEXT(timing),
    TEXT(status),
    TEXT(reason),
    TEXT(source),
    TEXT(verified),
    INTEGER(samples),
    TEXT(stop_reason),
    REAL(time_s),
    REAL(time_mean_s),
    REAL(time_ci),
    REAL(flops_per_s),
    REAL(bytes_per_s),
    REAL(busbw_bytes_per_s),
    REAL(peak_fraction),
    REAL(power_w),
    REAL(energy_j),
    REAL(node_energy_j),
    INTEGER(slowest_rank),
    JSON(metrics),
    REAL(flops),
    REAL(bytes),
    REAL(memory_bytes),
    {0},
};
const struct cm_table cm_summary_table = {sizeof(ROW), summary};
#undef ROW

#define ROW struct cm_rank_row
static const struct cm_column ranks[] = {
    INTEGER(rank),        FIXED(host),
    INTEGER(local_rank),  FIXED(device),
    FIXED(uuid),          FIXED(pci),
    FIXED(cpus),          INTEGER(threads),
    FIXED(isa),           INTEGER(numa_node),
    FIXED(nic),           NAMED("switch", switches, CM_FIXED_COLUMN),
    FIXED(driver),        FIXED(kernel),
    REAL(clock_offset_s), INTEGER(gpu_numa_node),
    INTEGER(self_bound),  FIXED(network),
    INTEGER(gpu_direct),  {0},
};
const struct cm_table cm_rank_table = {sizeof(ROW), ranks};
#undef ROW

#define ROW struct cm_setting_row
static const struct cm_column settings[] = {
    TEXT(name), TEXT(value), INTEGER(set), TEXT(ranks), {0}};
const struct cm_table cm_setting_table = {sizeof(ROW), settings};
#undef ROW

#define ROW struct cm_meter_row
static const struct cm_column meters[] = {
    INTEGER(meter), FIXED(source),       FIXED(scope), FIXED(host),
    FIXED(ranks),   REAL(power_limit_w), {0},
};
const struct cm_table cm_meter_table = {sizeof(ROW), meters};
#undef ROW

#define ROW struct cm_telemetry_row
static const struct cm_column telemetry[] = {
    REAL(time_s),
    INTEGER(meter),
    REAL(power_w),
    REAL(energy_j),
    REAL(temperature_c),
    REAL(memory_temperature_c),
    REAL(clock_mhz),
    REAL(memory_clock_mhz),
    INTEGER(throttle_reasons),
    {0},
};
const struct cm_table cm_telemetry_table = {sizeof(ROW), telemetry};
#undef ROW

#define ROW struct cm_energy_row
static const struct cm_column energy[] = {
    INTEGER(meter), REAL(counter_j), REAL(integral_j), REAL(power_w),
    REAL(start_s),  REAL(window_s),  REAL(iterations), {0},
};
const struct cm_table cm_energy_table = {sizeof(ROW), energy};
#undef ROW

#define ROW struct cm_wrong_row
static const struct cm_column wrong[] = {
    INTEGER(rank), FIXED(host), FIXED(buffer), INTEGER(index), REAL(expected), REAL(actual), {0},
};
const struct cm_table cm_wrong_table = {sizeof(ROW), wrong};
#undef ROW

#define ROW struct cm_pair_row
static const struct cm_column pairs[] = {
    INTEGER(round),
    INTEGER(source),
    INTEGER(destination),
    FIXED(source_host),
    FIXED(destination_host),
    INTEGER(rail),
    INTEGER(hops),
    FIXED(status),
    INTEGER(samples),
    REAL(start_s),
    REAL(time_s),
    REAL(time_mean_s),
    REAL(time_min_s),
    REAL(time_p99_s),
    REAL(time_ci),
    REAL(bytes_per_s),
    {0},
};
const struct cm_table cm_pair_table = {sizeof(ROW), pairs};
#undef ROW

#define ROW struct cm_warning_row
static const struct cm_column warnings[] = {
    TEXT(kind), INTEGER(loud), TEXT(hosts), TEXT(text), TEXT(remedy), {0},
};
const struct cm_table cm_warning_table = {sizeof(ROW), warnings};
#undef ROW
