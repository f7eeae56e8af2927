/* Faults that need no speed: absent GPUs, and the state of the GPUs and ports that are there. */
#include "config.h"

#include "src/verdict/symptoms.h"

#include "src/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool counts(const struct cm_inquiry *inquiry, int fault)
{
    return fault != CM_MERE_EVIDENCE && !(inquiry->criteria->allowed >> fault & 1);
}

static const char *name_of(const struct cm_inquiry *inquiry, const struct cm_presence *presence)
{
    return cm_host_of(inquiry->evidence, presence->host);
}

/* All of a node's make one finding. */
static void blame_absent(struct cm_inquiry *inquiry, const struct cm_presence *presence)
{
    const struct cm_absent_row *row = presence->absent.items[0];
    const char *host = name_of(inquiry, presence);
    int count = presence->absent.count, all = count + presence->seats.count;
    struct cm_charge charge = {
        count == 1 && (*row->uuid || *row->pci) ? CM_GPU_FINDING : CM_NODE_FINDING,
        CM_BY_INVENTORY,
        cm_phrase(inquiry, "absent %d", presence->host),
        .test = "inventory",
        .unit = "GPUs",
        .figure = presence->seats.count,
        .reference = all,
        .host = host,
        .uuid = "",
        .pci = "",
    };
    int *locals = cm_allocate(count, sizeof *locals);
    for (int i = 0; i < count; i++) {
        const struct cm_absent_row *own = presence->absent.items[i];
        locals[i] = (int)own->local_rank;
        charge.uuid = cm_phrase(inquiry, "%s%s%s", charge.uuid,
                                *charge.uuid && *own->uuid ? "," : "", own->uuid);
        charge.pci =
            cm_phrase(inquiry, "%s%s%s", charge.pci, *charge.pci && *own->pci ? "," : "", own->pci);
    }
    char *ranges = cm_format_ranges(locals, count);
    charge.text = cm_phrase(inquiry, "%s has no working GPU for local rank%s %s of its %d: %s",
                            host, count > 1 ? "s" : "", ranges, all, row->reason);
    cm_accuse(inquiry, &charge);
    free(ranges);
    free(locals);
}

/* A job may just not have been given all of a node's GPUs. */
static void count_gpus(struct cm_inquiry *inquiry, const struct cm_presence *presence)
{
    const struct cm_seat *first = presence->seats.items[0];
    const struct cm_health_row *health = first->health;
    double ranks = presence->launch->check_level >= 0 ? cm_norm(inquiry, first->model, "ranks") : 0;
    double usual = cm_norm(inquiry, first->model, "pci_gpus");
    double on_bus = health ? (double)health->pci_gpus : -1;
    bool lost = on_bus > 0 && on_bus < usual, few = presence->seats.count < ranks;
    bool idle = !lost && health && (double)health->nvml_gpus >= ranks;
    if (!lost && !few)
        return;
    struct cm_charge charge = {
        idle ? CM_UNTESTED_FINDING : CM_NODE_FINDING,
        CM_BY_INVENTORY,
        cm_phrase(inquiry, "absent %d", presence->host),
        .test = "inventory",
        .unit = "GPUs",
        .figure = lost ? on_bus : presence->seats.count,
        .reference = lost ? usual : ranks,
        .host = name_of(inquiry, presence),
    };
    charge.text =
        cm_phrase(inquiry, "%s has %.0f GPUs %s, where its peers have %.0f%s", charge.host,
                  charge.figure, lost ? "on its PCI bus" : "in the job", charge.reference,
                  idle ? "; it sees the others, but no rank was started for them" : "");
    cm_accuse(inquiry, &charge);
}

static void blame_sockets(struct cm_inquiry *inquiry, const struct cm_presence *presence)
{
    const struct cm_rows *warnings = &presence->launch->warnings;
    for (size_t i = 0; i < warnings->count; i++) {
        const struct cm_warning_row *row = cm_rows_at(warnings, i);
        if (row->kind && row->text && strcmp(row->kind, "sockets") == 0)
            cm_accuse(inquiry,
                      &(struct cm_charge){CM_CLUSTER_FINDING, CM_BY_HEALTH, "sockets", row->text,
                                          .test = "inventory", .hosts = row->hosts,
                                          .exclusion = CM_EXCLUDE_NONE});
    }
}

void cm_blame_inventory(struct cm_inquiry *inquiry)
{
    cm_find_norms(inquiry);
    for (int i = 0; i < inquiry->presences.count; i++) {
        const struct cm_presence *presence = inquiry->presences.items[i];
        if (presence->absent.count)
            blame_absent(inquiry, presence);
        else if (presence->seats.count && presence->launch->on_gpus &&
                 counts(inquiry, CM_GPU_COUNT_FAULT))
            count_gpus(inquiry, presence);
        if (counts(inquiry, CM_SOCKETS_FAULT))
            blame_sockets(inquiry, presence);
    }
}

static void accuse(struct cm_inquiry *inquiry, struct cm_charge charge,
                   const struct cm_symptom *symptom)
{
    charge.basis = CM_BY_HEALTH;
    charge.text = cm_phrase(inquiry, "%s is unhealthy: %s", charge.text, symptom->text);
    charge.test = "inventory";
    charge.unit = symptom->unit;
    charge.figure = symptom->figure;
    charge.reference = symptom->reference;
    cm_accuse(inquiry, &charge);
}

/* It is the way out of the ranks whose nearest card it is, if there are any. */
static void blame_port(struct cm_inquiry *inquiry, const struct cm_presence *presence,
                       const struct cm_symptom *symptom)
{
    const struct cm_seat *const *seats = (const struct cm_seat *const *)presence->seats.items;
    bool used = false;
    for (int i = 0; i < presence->seats.count; i++) {
        if (*symptom->nic && strcmp(seats[i]->nic, symptom->nic) == 0) {
            accuse(inquiry, cm_port_charge(inquiry, &seats[i]), symptom);
            used = true;
        }
    }
    if (!used)
        accuse(inquiry,
               (struct cm_charge){
                   CM_LINK_FINDING,
                   .key = cm_phrase(inquiry, "port %d %s", presence->host, symptom->nic),
                   .text = cm_phrase(inquiry, "a link from %s to the fabric",
                                     name_of(inquiry, presence)),
                   .host = name_of(inquiry, presence)},
               symptom);
}

void cm_blame_health(struct cm_inquiry *inquiry)
{
    for (int i = 0; i < inquiry->presences.count; i++) {
        const struct cm_presence *presence = inquiry->presences.items[i];
        const struct cm_seat *const *seats = (const struct cm_seat *const *)presence->seats.items;
        struct cm_symptoms found;
        for (int seat = 0; seat < presence->seats.count; seat++) {
            found.count = 0;
            cm_examine_gpu(inquiry, seats[seat], &found);
            for (int j = 0; j < found.count; j++)
                if (counts(inquiry, found.items[j].fault))
                    accuse(inquiry, cm_gpu_charge(inquiry, &seats[seat]), &found.items[j]);
        }
        found.count = 0;
        cm_examine_ports(inquiry, presence, &found);
        for (int j = 0; j < found.count; j++)
            if (counts(inquiry, found.items[j].fault))
                blame_port(inquiry, presence, &found.items[j]);
    }
}
