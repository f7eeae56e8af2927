/* Charges against one thing, from any test, make one culprit. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <stdlib.h>
#include <string.h>

const char *const cm_finding_kind_names[] = {"cluster", "switch",   "node", "gpu",
                                             "link",    "untested", NULL};
const char *const cm_basis_names[] = {"wrong", "checksum", "inventory", "floor",
                                      "peers", "baseline", "model",     "health",
                                      "plan",  "criteria", NULL};

const struct cm_subject *cm_clearer(const struct cm_subject *a, const struct cm_subject *b)
{
    if (!a || a->state != b->state)
        return a && a->state == CM_CORRUPT ? a : b;
    if (a->state == CM_CORRUPT)
        return a;
    if (a->tries != b->tries)
        return a->tries > b->tries ? a : b;
    return b->rate / b->bound.reference < a->rate / a->bound.reference ? b : a;
}

static bool is_graver(const struct cm_charge *now, const struct cm_charge *before)
{
    if (now->subject && before->subject)
        return now->subject != before->subject &&
               cm_clearer(before->subject, now->subject) == now->subject;
    return now->basis < before->basis;
}

/*
 * `check` blames nothing that it measured only once, unless it ran to its end without suspecting
 * it, as under other criteria. A pair that a retest brought in was left for lack of time. Other
 * runs have no retests to wait for.
 */
static bool is_confirmed(const struct cm_inquiry *inquiry, const struct cm_charge *charge)
{
    const struct cm_subject *subject = charge->subject;
    if (!subject || !cm_needs_retest(subject) || subject->tries > 1)
        return true;
    const struct cm_past_launch *launch = cm_launch_of(subject);
    int retests = cm_retests_so_far(inquiry, subject);
    bool unsuspected =
        launch->finished && retests < CM_MOST_RETESTS && subject->seen[0]->source->retest_of < 0;
    return launch->check_level < 0 || unsuspected ||
           (retests && charge->kind == CM_CLUSTER_FINDING && !charge->doubt);
}

static void note_workload(struct cm_culprit *culprit, const char *workload)
{
    for (int i = 0; i < culprit->workloads.count; i++)
        if (culprit->workloads.items[i] == workload)
            return;
    cm_list_add(&culprit->workloads, workload);
}

static void add_seats(struct cm_inquiry *inquiry, struct cm_culprit *culprit,
                      const struct cm_charge *charge)
{
    for (int i = 0; i < charge->seat_count; i++) {
        struct cm_list *accused = &inquiry->accused[charge->seats[i]->host];
        cm_list_add(&culprit->seats, charge->seats[i]);
        if (charge->kind != CM_UNTESTED_FINDING &&
            (!accused->count || accused->items[accused->count - 1] != culprit))
            cm_list_add(accused, culprit);
    }
}

struct cm_culprit *cm_accuse(struct cm_inquiry *inquiry, const struct cm_charge *given)
{
    struct cm_charge charge = *given;
    const struct cm_subject *subject = charge.subject;
    if (subject) {
        charge.basis = subject->state == CM_CORRUPT ? CM_BY_WRONG : subject->bound.basis;
        charge.test = subject->test->label;
    }
    int number = cm_tally(inquiry->culprit_numbers, 0, "%s", charge.key);
    struct cm_culprit *culprit =
        number ? inquiry->culprits.items[number - 1] : cm_allocate(1, sizeof *culprit);
    if (!number) {
        cm_list_add(&inquiry->culprits, culprit);
        cm_list_add(&inquiry->kept, culprit);
        cm_tally(inquiry->culprit_numbers, inquiry->culprits.count, "%s", charge.key);
    }
    bool confirmed = is_confirmed(inquiry, &charge);
    bool graver =
        confirmed != culprit->confirmed ? confirmed : is_graver(&charge, &culprit->charge);
    if (!number || graver) {
        culprit->charge = charge;
        culprit->seats.count = charge.gathers ? culprit->seats.count : 0;
    }
    if (!number || graver || charge.gathers)
        add_seats(inquiry, culprit, &charge);
    if (subject)
        note_workload(culprit, subject->seen[0]->source->workload);
    culprit->confirmed |= confirmed;
    culprit->corrupts |= charge.basis == CM_BY_WRONG || charge.basis == CM_BY_CHECKSUM;
    return culprit;
}

static const char *slot_of(struct cm_inquiry *inquiry, const struct cm_seat *seat)
{
    return *seat->pci ? cm_phrase(inquiry, "%d %s", seat->host, seat->pci)
                      : cm_phrase(inquiry, "%d %d", seat->host, seat->local_rank);
}

struct cm_charge cm_gpu_charge(struct cm_inquiry *inquiry, const struct cm_seat *const *seat)
{
    const struct cm_seat *own = *seat;
    const char *host = cm_host_of(inquiry->evidence, own->host);
    if (!own->launch->on_gpus && own->node_ranks == 1)
        return cm_node_charge(inquiry, &(struct cm_list){(void **)seat, 1});
    return (struct cm_charge){
        CM_GPU_FINDING,
        .key = cm_phrase(inquiry, "gpu %s", slot_of(inquiry, own)),
        .text = cm_phrase(inquiry, "%s %d of %s", own->launch->on_gpus ? "GPU" : "local rank",
                          own->local_rank, host),
        .seats = seat,
        .seat_count = 1,
    };
}

struct cm_charge cm_node_charge(struct cm_inquiry *inquiry, const struct cm_list *seats)
{
    const struct cm_seat *first = seats->items[0];
    return (struct cm_charge){
        CM_NODE_FINDING,
        .key = cm_phrase(inquiry, "node %d", first->host),
        .text = cm_host_of(inquiry->evidence, first->host),
        .seats = (const struct cm_seat *const *)seats->items,
        .seat_count = seats->count,
    };
}

struct cm_charge cm_port_charge(struct cm_inquiry *inquiry, const struct cm_seat *const *seat)
{
    const struct cm_seat *own = *seat;
    const char *leaf = strrchr(own->switches, '.');
    leaf = leaf ? leaf + 1 : own->switches;
    return (struct cm_charge){
        CM_LINK_FINDING,
        .key = *own->nic ? cm_phrase(inquiry, "port %d %s", own->host, own->nic)
                         : cm_phrase(inquiry, "port %s", slot_of(inquiry, own)),
        .text = cm_phrase(inquiry, "the link from %s (rail %d%s%s) to %s",
                          cm_host_of(inquiry->evidence, own->host), own->local_rank,
                          *own->nic ? ", " : "", own->nic, *leaf ? leaf : "the fabric"),
        .seats = seat,
        .seat_count = 1,
        .gathers = true,
    };
}

static bool has_seat(const struct cm_culprit *culprit, const struct cm_seat *seat)
{
    for (int i = 0; i < culprit->seats.count; i++) {
        const struct cm_seat *own = culprit->seats.items[i];
        if (own->host == seat->host && own->local_rank == seat->local_rank)
            return true;
    }
    return false;
}

static bool accounts_for(const struct cm_culprit *culprit, const struct cm_subject *subject,
                         const struct cm_seat *seat)
{
    const struct cm_charge *charge = &culprit->charge;
    const struct cm_observation *seen = subject->seen[0];
    if (charge->kind == CM_CLUSTER_FINDING || (subject->state == CM_CORRUPT && !culprit->corrupts))
        return false;
    bool of_fabric =
        charge->subject ? charge->subject->seen[0]->nodes > 1 : charge->kind == CM_LINK_FINDING;
    if (seen->nodes == 1 && of_fabric)
        return false;
    /* One pair's link is in a collective, and in no other pair. */
    if (seen->shape == CM_PAIR_SHAPE && charge->kind == CM_LINK_FINDING &&
        (charge->exclusion == CM_EXCLUDE_ONE || charge->doubt || !of_fabric))
        return false;
    return charge->kind == CM_NODE_FINDING || has_seat(culprit, seat);
}

bool cm_explain(struct cm_inquiry *inquiry, struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    for (int i = 0; i < seen->member_count; i++) {
        const struct cm_seat *seat = cm_member(seen, i);
        const struct cm_list *accused = &inquiry->accused[seat->host];
        for (int j = 0; j < accused->count; j++) {
            struct cm_culprit *culprit = accused->items[j];
            if (accounts_for(culprit, subject, seat)) {
                note_workload(culprit, seen->source->workload);
                culprit->effect = cm_clearer(culprit->effect, subject);
                return subject->explained = true;
            }
        }
    }
    return false;
}

static struct cm_culprit *node_for(const struct cm_inquiry *inquiry, const struct cm_culprit *gpu)
{
    if (gpu->charge.kind != CM_GPU_FINDING || !gpu->charge.subject || gpu->corrupts)
        return NULL;
    const struct cm_list *accused =
        &inquiry->accused[((const struct cm_seat *)gpu->seats.items[0])->host];
    for (int i = 0; i < accused->count; i++) {
        struct cm_culprit *node = accused->items[i];
        if (node->all_devices && node->confirmed >= gpu->confirmed)
            return node;
    }
    return NULL;
}

void cm_merge_culprits(struct cm_inquiry *inquiry)
{
    int kept = 0;
    for (int i = 0; i < inquiry->culprits.count; i++) {
        struct cm_culprit *culprit = inquiry->culprits.items[i], *node = node_for(inquiry, culprit);
        for (int j = 0; node && j < culprit->workloads.count; j++)
            note_workload(node, culprit->workloads.items[j]);
        if (node) {
            free(culprit->seats.items);
            free(culprit->workloads.items);
        } else {
            inquiry->culprits.items[kept++] = culprit;
        }
    }
    inquiry->culprits.count = kept;
}

void cm_culprit_hosts(const struct cm_inquiry *inquiry, const struct cm_culprit *culprit,
                      struct cm_words *hosts)
{
    bool *met = cm_allocate(inquiry->evidence->host_names.count, sizeof *met);
    for (int i = 0; i < culprit->seats.count; i++) {
        int host = ((const struct cm_seat *)culprit->seats.items[i])->host;
        if (!met[host])
            cm_words_add(hosts, "%s", cm_host_of(inquiry->evidence, host));
        met[host] = true;
    }
    if (culprit->charge.host)
        cm_words_add(hosts, "%s", culprit->charge.host);
    if (culprit->charge.hosts)
        cm_hosts_parse(hosts, culprit->charge.hosts, &(struct cm_error){0});
    free(met);
}
