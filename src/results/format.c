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
    REAL(flops_per_j),
    REAL(idle_power_w),
    REAL(peak_power_w),
    REAL(power_limit_w),
    REAL(clock_mhz),
    REAL(throttled_fraction),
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
    INTEGER(meter),      FIXED(source),      FIXED(scope),       FIXED(host), FIXED(ranks),
    REAL(power_limit_w), REAL(idle_power_w), REAL(resolution_s), {0},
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

#define ROW struct cm_account_row
static const struct cm_column account[] = {
    FIXED(level),
    FIXED(scope),
    FIXED(host),
    INTEGER(rank),
    INTEGER(ranks),
    INTEGER(meters),
    REAL(power_w),
    REAL(idle_power_w),
    REAL(peak_power_w),
    REAL(power_limit_w),
    REAL(energy_j),
    REAL(counter_j),
    REAL(integral_j),
    REAL(flops_per_j),
    REAL(clock_mhz),
    REAL(memory_clock_mhz),
    REAL(temperature_c),
    REAL(observed_s),
    REAL(throttled_s),
    REAL(power_cap_s),
    REAL(sw_thermal_s),
    REAL(hw_thermal_s),
    REAL(hw_slowdown_s),
    REAL(power_brake_s),
    REAL(application_clocks_s),
    REAL(sync_boost_s),
    {0},
};
const struct cm_table cm_account_table = {sizeof(ROW), account};
#undef ROW

#define ROW struct cm_wrong_row
static const struct cm_column wrong[] = {
    INTEGER(rank), FIXED(host), FIXED(buffer), INTEGER(index), REAL(expected), REAL(actual), {0},
};
const struct cm_table cm_wrong_table = {sizeof(ROW), wrong};
#undef ROW

#define ROW struct cm_task_row
static const struct cm_column tasks[] = {
    INTEGER(rank),  INTEGER(iteration),     FIXED(name),           INTEGER(microbatch),
    INTEGER(chunk), REAL(start_s),          REAL(duration_s),      REAL(exposed_s),
    REAL(bubble_s), REAL(exposed_before_s), REAL(bubble_before_s), {0},
};
const struct cm_table cm_task_table = {sizeof(ROW), tasks};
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

#define ROW struct cm_health_row
static const struct cm_column health[] = {
    INTEGER(rank),
    FIXED(host),
    FIXED(uuid),
    FIXED(pci),
    INTEGER(loaded),
    REAL(power_limit_w),
    REAL(default_power_limit_w),
    REAL(max_clock_mhz),
    REAL(max_memory_clock_mhz),
    REAL(application_clock_mhz),
    REAL(default_application_clock_mhz),
    REAL(application_memory_clock_mhz),
    REAL(default_application_memory_clock_mhz),
    INTEGER(pcie_width),
    INTEGER(pcie_max_width),
    INTEGER(pcie_generation),
    INTEGER(pcie_max_generation),
    INTEGER(pcie_replays),
    INTEGER(nvlinks_up),
    INTEGER(nvlinks),
    INTEGER(nvlink_errors),
    INTEGER(ecc_enabled),
    INTEGER(ecc_corrected),
    INTEGER(ecc_uncorrected),
    INTEGER(remapped_rows),
    INTEGER(remap_pending),
    INTEGER(remap_failed),
    INTEGER(mig),
    INTEGER(nvml_gpus),
    INTEGER(pci_gpus),
    {0},
};
const struct cm_table cm_health_table = {sizeof(ROW), health};
#undef ROW

#define ROW struct cm_port_row
static const struct cm_column ports[] = {
    FIXED(host),
    FIXED(nic),
    INTEGER(port),
    FIXED(state),
    FIXED(physical_state),
    FIXED(link_layer),
    REAL(bits_per_s),
    INTEGER(pcie_width),
    INTEGER(pcie_max_width),
    INTEGER(symbol_errors),
    INTEGER(link_downed),
    INTEGER(link_recoveries),
    INTEGER(receive_errors),
    INTEGER(transmit_discards),
    {0},
};
const struct cm_table cm_port_table = {sizeof(ROW), ports};
#undef ROW

#define ROW struct cm_checksum_row
static const struct cm_column checksums[] = {
    INTEGER(rank),
    FIXED(host),
    FIXED(checksum),
    FIXED(peers),
    INTEGER(repeatable),
    INTEGER(iterations),
    INTEGER(mismatches),
    INTEGER(first_mismatch),
    FIXED(first_checksum),
    INTEGER(received_mismatches),
    FIXED(device),
    FIXED(algorithm),
    INTEGER(threads),
    FIXED(isa),
    {0},
};
const struct cm_table cm_checksum_table = {sizeof(ROW), checksums};
#undef ROW

#define ROW struct cm_absent_row
static const struct cm_column absent[] = {
    FIXED(host), INTEGER(local_rank), INTEGER(task), FIXED(uuid), FIXED(pci), FIXED(reason), {0},
};
const struct cm_table cm_absent_table = {sizeof(ROW), absent};
#undef ROW

#define ROW struct cm_finding_row
static const struct cm_column findings[] = {
    TEXT(kind),       TEXT(hosts),  TEXT(ranks),
    TEXT(uuid),       TEXT(pci),    NAMED("switch", switches, CM_TEXT_COLUMN),
    TEXT(test),       REAL(figure), REAL(reference),
    TEXT(unit),       REAL(margin), TEXT(basis),
    TEXT(evidence),   TEXT(text),   INTEGER(retests),
    INTEGER(certain), {0},
};
const struct cm_table cm_finding_table = {sizeof(ROW), findings};
#undef ROW

#define ROW struct cm_judged_row
static const struct cm_column judged[] = {
    TEXT(test), TEXT(outcome), INTEGER(subjects), REAL(median), REAL(worst),
    TEXT(unit), TEXT(bases),   TEXT(note),        {0},
};
const struct cm_table cm_judged_table = {sizeof(ROW), judged};
#undef ROW

#define ROW struct cm_warning_row
static const struct cm_column warnings[] = {
    TEXT(kind), INTEGER(loud), TEXT(hosts), TEXT(text), TEXT(remedy), {0},
};
const struct cm_table cm_warning_table = {sizeof(ROW), warnings};
#undef ROW
