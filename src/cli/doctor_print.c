#include "config.h"

#include "src/cli/doctor.h"

#include "src/cli/print.h"
#include "src/cluster/launcher.h"
#include "src/support/json.h"
#include "src/support/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LABEL_WIDTH = 13, MOST_METER_KINDS = 8 };

/* Takes over the text. Nothing is printed for an empty one. */
static void print_item(const char *label, char *text)
{
    char *first = cm_format("  %-*s ", LABEL_WIDTH, label);
    char *later = cm_format("%*s", (int)strlen(first), "");
    cm_wrap(stdout, first, later, "%s", text);
    free(first);
    free(later);
    free(text);
}

static void print_member(const char *label, const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    print_item(label, cm_format("%s", cm_or_empty(text)));
}

static void print_launch(const struct cm_diagnosis *found)
{
    const struct cm_inspection *inspection = &found->inspection;
    const struct cm_launcher *launcher = cm_launcher();
    printf("Launch\n");
    print_item("ranks",
               cm_format("%d on %d node%s, from %s; the %s back end", found->ranks, found->nodes,
                         cm_plural(found->nodes), launcher->name, found->backend));
    printf("\nRank 0's host\n");
    print_item("device", cm_format("%s", inspection->rank.device));
    print_item("driver", cm_format("%s", inspection->rank.driver));
    print_item("kernel", cm_format("%s", inspection->rank.kernel));
    print_item("fast cards", cm_describe_nics(&inspection->nics));
    const char *name;
    json_t *version;
    json_object_foreach (inspection->libraries, name, version)
        print_item(name, cm_format("%s", json_string_value(version)));
}

/* A line for each kind, with how many there are of it. */
static void print_meters(const struct cm_diagnosis *found)
{
    json_t *kinds = json_object(), *count;
    for (size_t i = 0; i < found->meters.count; i++) {
        const struct cm_meter_row *row = cm_rows_at(&found->meters, i);
        char *limit = cm_format(", limit %.0f W", row->power_limit_w);
        char *kind =
            cm_format("%s (%s)%s", row->source, row->scope, isnan(row->power_limit_w) ? "" : limit);
        cm_repair_utf8(kind);
        json_object_set_new(kinds, kind,
                            json_integer(json_integer_value(json_object_get(kinds, kind)) + 1));
        free(kind);
        free(limit);
    }
    printf("\nMeters\n");
    const char *kind;
    size_t shown = 0;
    json_object_foreach (kinds, kind, count)
        if (shown++ < MOST_METER_KINDS)
            cm_wrap(stdout, "  ", "  ", "%d of %s", (int)json_integer_value(count), kind);
    if (shown > MOST_METER_KINDS)
        printf("  and %zu more kinds\n", shown - MOST_METER_KINDS);
    if (cm_error_is_set(&found->no_meter))
        cm_wrap(stdout, "  ", "  ", "No power or energy: %s", found->no_meter.text);
    json_decref(kinds);
}

/* So that silence about a GPU or a port is not taken for its health. */
static void print_inventory(const struct cm_diagnosis *found)
{
    const struct cm_rows *gpus = &found->inventory.gpus, *ports = &found->inventory.ports;
    size_t ecc = 0, pcie = 0, nvlink = 0, active = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct cm_health_row *gpu = cm_rows_at(gpus, i);
        ecc += gpu->ecc_uncorrected >= 0;
        pcie += gpu->pcie_width >= 0;
        nvlink += gpu->nvlinks_up >= 0;
    }
    for (size_t i = 0; i < ports->count; i++)
        active += strcmp(((const struct cm_port_row *)cm_rows_at(ports, i))->state, "active") == 0;
    if (gpus->count || ports->count)
        printf("\nInventory\n");
    if (gpus->count)
        print_item("GPUs", cm_format("NVML knows %zu of %d, and gives ECC errors for %zu, PCIe for "
                                     "%zu and NVLink for %zu",
                                     gpus->count, found->ranks, ecc, pcie, nvlink));
    if (ports->count)
        print_item("ports", cm_format("%zu of %zu active", active, ports->count));
}

static void print_problems(const char *heading, const struct cm_rows *problems, size_t first)
{
    if (first < problems->count)
        printf("\n%s\n", heading);
    for (size_t i = first; i < problems->count; i++) {
        const struct cm_warning_row *row = cm_rows_at(problems, i);
        print_item(row->loud ? "SERIOUS" : "warning", cm_format("%s.", row->text));
        print_item("  remedy", cm_format("%s.", row->remedy));
    }
}

void cm_print_hosts(const struct cm_diagnosis *found, bool every_rank)
{
    print_launch(found);
    printf("\nRanks\n");
    cm_print_rank_map(&found->rank_rows, every_rank);
    if (cm_error_is_set(&found->unlocated))
        cm_wrap(stdout, "  ", "  ", "Which CPUs are near the GPUs is not known: %s.",
                found->unlocated.text);
    print_meters(found);
    print_inventory(found);
    print_problems("Problems with the hosts", &found->inspection.warnings, 0);
    fflush(stdout);
}

static void print_nccl(const json_t *network)
{
    const json_t *direct = json_object_get(network, "gpu_direct");
    print_member("NCCL uses", network, "transport");
    print_member("devices", network, "devices");
    print_member("plug-in", network, "plugin");
    print_member("unused", network, "unused_plugin");
    print_member("library", network, "plugin_library");
    print_member("provider", network, "provider");
    if (json_is_boolean(direct))
        print_item("GPUDirect", cm_format("%s", json_is_true(direct) ? "yes" : "no"));

    char *connections = cm_format("%s", "");
    json_t *member;
    size_t i;
    json_array_foreach (json_object_get(network, "connections"), i, member)
        cm_append(&connections, ", ", "%s", json_string_value(member));
    print_item("connections", connections);

    const char *path, *name;
    json_t *value;
    json_object_foreach (json_object_get(network, "config_files"), path, member) {
        print_item("configured by", cm_format("%s", path));
        json_object_foreach (member, name, value)
            print_item("", cm_format("  %s=%s", name, json_string_value(value)));
    }
}

static char *describe_message(const struct cm_diagnosis *found)
{
    const struct cm_test_message *message = &found->message;
    if (message->status != CM_OK)
        return cm_format("%s%s%s",
                         message->status == CM_SKIPPED   ? "not sent"
                         : message->status == CM_STOPPED ? "stopped"
                                                         : cm_status_names[message->status],
                         cm_error_is_set(&message->reason) ? ": " : "", message->reason.text);
    return cm_format("%s from each rank to the next %s, by %s: arrived intact in %s (%s)%s",
                     cm_memory_word((double)message->bytes).text,
                     found->nodes > 1 ? "node" : "rank", message->impl,
                     cm_si_word(message->time_s, "s").text,
                     cm_si_word((double)message->bytes / message->time_s, "B/s").text,
                     message->rings > 1 ? " in the slowest ring" : "");
}

void cm_print_network(const struct cm_diagnosis *found, size_t first)
{
    static const char *const verdicts[] = {
        [CM_EXIT_OK] = "A run can go ahead",
        [CM_EXIT_WRONG] = "A run's figures would be far off",
        [CM_EXIT_USAGE] = "A run would be refused",
        [CM_EXIT_INCOMPLETE] = "The check is incomplete",
    };
    const struct cm_rows *problems = &found->inspection.warnings;
    printf("\nNetwork\n");
    print_nccl(found->inspection.network);
    print_item("test message", describe_message(found));
    print_problems("Problems with the network", problems, first);
    printf("\n%s: %zu problem%s.\n", verdicts[found->status], problems->count,
           cm_plural((int64_t)problems->count));
}

static json_t *text_or_null(const char *text)
{
    return *cm_or_empty(text) ? cm_json_text(text) : json_null();
}

static json_t *message_as_json(const struct cm_test_message *message)
{
    json_t *object =
        json_pack("{s:s, s:o, s:o, s:I, s:i}", "status", cm_status_names[message->status], "reason",
                  text_or_null(message->reason.text), "impl", text_or_null(message->impl), "bytes",
                  (json_int_t)message->bytes, "rings", message->rings);
    cm_json_set_number(object, "time_s", message->time_s);
    cm_json_set_number(object, "bytes_per_s", (double)message->bytes / message->time_s);
    return object;
}

/* The tables go a row at a time, since a large job's would fill much memory as one tree. */
void cm_print_diagnosis_json(const struct cm_diagnosis *found)
{
    const struct cm_inspection *inspection = &found->inspection;
    const struct cm_launcher *launcher = cm_launcher();
    json_t *head = json_pack(
        "{s:i, s:s, s:o, s:i, s:o, s:s?, s:O?, s:O?, s:o, s:o, s:o}", "status", found->status,
        "launcher", launcher->name, "tasks",
        launcher->evidence ? json_integer(launcher->tasks) : json_null(), "world", found->ranks,
        "nodes", found->nodes ? json_integer(found->nodes) : json_null(), "backend", found->backend,
        "libraries", inspection->libraries, "network", inspection->network, "message",
        message_as_json(&found->message), "no_meter_reason", text_or_null(found->no_meter.text),
        "no_locality_reason", text_or_null(found->unlocated.text));
    const char *name;
    json_t *value;
    puts("{");
    json_object_foreach (head, name, value) {
        printf("\"%s\": ", name);
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
        puts(",");
    }
    json_decref(head);

    const struct {
        const char *start;
        const struct cm_rows *rows;
    } tables[] = {{"\"problems\": ", &inspection->warnings},
                  {", \"meters\": ", &found->meters},
                  {", \"health\": ", &found->inventory.gpus},
                  {", \"ports\": ", &found->inventory.ports},
                  {", \"ranks\": ", &found->rank_rows}};
    for (int i = 0; i < CM_LENGTH(tables); i++) {
        fputs(tables[i].start, stdout);
        cm_print_rows(tables[i].rows, CM_JSON_FORMAT, false);
    }
    puts("}");
}
