/* A culprit as a row of /findings. */
#include "config.h"

#include "src/verdict/symptoms.h"

#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CLAUSES = 6 };

static const char *percent(struct cm_inquiry *inquiry, double share)
{
    if (fabs(share) < 0.00095)
        return cm_phrase(inquiry, "%.1g%%", 100 * fabs(share));
    return cm_phrase(inquiry, "%.*f%%",
                     fabs(share) < 0.0995 || (fabs(share) > 0.99 && fabs(share) < 1),
                     100 * fabs(share));
}

/* Three digits would make a near miss look like none, and misquote the limit. */
static const char *quote(struct cm_inquiry *inquiry, double value, const struct cm_finding_row *row)
{
    struct cm_word word = cm_si_word(value, row->unit);
    char *unit;
    double rounded = strtod(word.text, &unit);
    if (!(fabs(row->margin) < 0.01 && rounded > 0))
        return cm_phrase(inquiry, "%s", word.text);
    return cm_phrase(inquiry, "%.6g%s", value / pow(10, round(log10(value / rounded))), unit);
}

static const char *reference_words(struct cm_inquiry *inquiry, const struct cm_subject *subject,
                                   const char *figure)
{
    const struct cm_floor *wanted = subject->bound.floor;
    if (subject->bound.basis == CM_BY_BASELINE)
        return cm_phrase(inquiry, "the %s of %s", figure, inquiry->criteria->baseline_name);
    if (!wanted)
        return cm_phrase(inquiry, "%s %s",
                         subject->under_peers ? "its peers'" : "its nodes' and rails'", figure);
    const char *typical =
        isnan(wanted->typical)
            ? ""
            : cm_phrase(inquiry, "typical: %s; ", cm_si_word(wanted->typical, wanted->unit).text);
    return cm_phrase(inquiry, "the %s of %s (%s%s)",
                     wanted->of_model ? "least for its model" : "limit", figure, typical,
                     wanted->source ? wanted->source : wanted->place);
}

/* Programs get a rate of iterations, which people read more easily as the time of one. */
static struct cm_finding_row as_read(struct cm_finding_row row)
{
    if (strcmp(row.unit, "/s") != 0)
        return row;
    return (struct cm_finding_row){.figure = 1 / row.figure,
                                   .reference = 1 / row.reference,
                                   .margin = row.reference / row.figure - 1,
                                   .unit = "s"};
}

/* Sets the row's figures, and gives them in words. */
static const char *set_figures(struct cm_inquiry *inquiry, const struct cm_subject *subject,
                               struct cm_finding_row *row)
{
    const struct cm_observation *seen = subject->seen[0];
    if (subject->state == CM_CORRUPT) {
        int i = 0;
        while (subject->seen[i]->status != CM_WRONG)
            i++;
        return cm_phrase(inquiry, "gave a wrong result in %s: %s", subject->test->label,
                         subject->seen[i]->reason);
    }
    for (int i = 0; i < subject->seen_count; i++)
        seen = subject->seen[i]->status == CM_OK ? subject->seen[i] : seen;
    const struct cm_floor *wanted = subject->bound.floor;
    bool by_time = wanted ? !isnan(wanted->longest_s) : cm_is_timed(seen);
    double work = seen->rate * seen->time_s;
    /* The first figure is the one that its peers' was taken beside. */
    double rate = subject->under_peers && seen->source != subject->seen[0]->source &&
                          subject->seen[0]->status == CM_OK
                      ? subject->seen[0]->rate
                      : subject->rate;
    row->figure = by_time ? work / rate : rate;
    row->reference = by_time ? work / subject->bound.reference : subject->bound.reference;
    row->margin = row->figure / row->reference - 1;
    free(row->unit);
    row->unit = cm_format("%s", by_time ? "s" : seen->unit);
    row->retests = subject->tries - 1;
    const char *tries =
        subject->tries > 1     ? cm_phrase(inquiry, "it was measured %d times", subject->tries)
        : subject->repeats > 1 ? cm_phrase(inquiry, "it was slow in %d cases", subject->repeats)
                               : "it was measured once";
    struct cm_finding_row read = as_read(*row);
    /* The table of tests has the first try. */
    const char *best = subject->tries > 1 && rate > subject->seen[0]->rate ? " at best" : "";
    return cm_phrase(inquiry, "is slow in %s: %s%s, %s %s %s; %s", subject->test->label,
                     quote(inquiry, read.figure, &read), best, percent(inquiry, read.margin),
                     strcmp(read.unit, "s") == 0 ? "over" : "under",
                     reference_words(inquiry, subject, quote(inquiry, read.reference, &read)),
                     tries);
}

/* A healthy GPU is at its power cap in a GEMM, so only more of that than its peers have counts. */
static void add_clocks(const struct cm_subject *subject, char **evidence)
{
    const struct cm_test *test = subject->test;
    const struct cm_observation *own = subject->seen[0];
    double *clocks = cm_allocate(test->count, sizeof *clocks), capped = 0;
    int count = 0;
    for (const struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        if (s->state == CM_GOOD && s->seen[0]->clock_mhz > 0) {
            clocks[count++] = s->seen[0]->clock_mhz;
            capped += fmax(s->seen[0]->capped_share, 0);
        }
    }
    double usual_mhz = cm_upper_median(clocks, count);
    if (own->clock_mhz < 0.97 * usual_mhz)
        cm_add_clause(evidence, "low clock, %.0f MHz where its peers had %.0f", own->clock_mhz,
                      usual_mhz);
    if (count && own->capped_share > capped / count + 0.2)
        cm_add_clause(evidence,
                      "throttled by its power cap for %.0f%% of the time, its peers for %.0f%%",
                      100 * own->capped_share, 100 * capped / count);
    free(clocks);
}

/* Each symptom is said once, with the first that has it and how many do. */
static void gather(json_t *said, const struct cm_symptoms *found, const char *who, const char *nic)
{
    for (const struct cm_symptom *s = found->items; s < found->items + found->count; s++) {
        if (nic && *nic && *s->nic && strcmp(s->nic, nic) != 0)
            continue;
        if (!json_object_get(said, s->text))
            json_object_set_new_nocheck(said, s->text, json_array());
        json_array_append_new(json_object_get(said, s->text), json_string_nocheck(who));
    }
}

static json_t *find_symptoms(struct cm_inquiry *inquiry, const struct cm_culprit *culprit)
{
    const struct cm_charge *charge = &culprit->charge;
    bool outward =
        charge->subject ? charge->subject->seen[0]->nodes != 1 : charge->kind == CM_LINK_FINDING;
    json_t *said = json_object(), *met = json_object();
    for (int i = 0; i < culprit->seats.count; i++) {
        const struct cm_seat *seat = culprit->seats.items[i];
        const char *host = cm_host_of(inquiry->evidence, seat->host);
        const struct cm_presence *presence = inquiry->present[seat->host];
        struct cm_symptoms found = {0};
        if (cm_tally(met, 1, "%d %d", seat->host, seat->local_rank) > 1)
            continue;
        cm_examine_gpu(inquiry, seat, &found);
        if (found.count)
            gather(said, &found, cm_phrase(inquiry, "%s GPU %d", host, seat->local_rank), NULL);
        const char *nic = charge->kind == CM_LINK_FINDING ? seat->nic : "";
        found.count = 0;
        if (outward && presence && cm_tally(met, 1, "%d ports %s", seat->host, nic) == 1)
            cm_examine_ports(inquiry, presence, &found);
        gather(said, &found, host, nic);
    }
    json_decref(met);
    return said;
}

static char *evidence_of(struct cm_inquiry *inquiry, const struct cm_culprit *culprit)
{
    const struct cm_subject *subject = culprit->charge.subject;
    json_t *said = find_symptoms(inquiry, culprit), *who;
    char *evidence = NULL;
    const char *text;
    size_t clauses = 0;
    json_object_foreach (said, text, who) {
        const char *first = json_string_value(json_array_get(who, 0));
        if (++clauses > MOST_CLAUSES)
            break;
        if (culprit->seats.count == 1)
            cm_add_clause(&evidence, "%s", text);
        else if (json_array_size(who) == 1)
            cm_add_clause(&evidence, "%s: %s", first, text);
        else
            cm_add_clause(&evidence, "%s and %zu more: %s", first, json_array_size(who) - 1, text);
    }
    if (clauses > MOST_CLAUSES)
        cm_add_clause(&evidence, "and %zu more signs", json_object_size(said) - MOST_CLAUSES);
    json_decref(said);
    if (subject && subject->seen[0]->shape == CM_DEVICE_SHAPE)
        add_clocks(subject, &evidence);
    const struct cm_rows *warnings = subject ? &cm_launch_of(subject)->warnings : NULL;
    for (size_t i = 0;
         warnings && culprit->charge.kind == CM_CLUSTER_FINDING && i < warnings->count; i++) {
        const struct cm_warning_row *row = cm_rows_at(warnings, i);
        if (row->text && ++clauses <= MOST_CLAUSES)
            cm_add_clause(&evidence, "%s", row->text);
    }
    return evidence;
}

static int ascending(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

/* Ranks mean something only within one launch. */
static void set_ranks(const struct cm_culprit *culprit, struct cm_finding_row *row)
{
    const struct cm_seat *const *seats = (const struct cm_seat *const *)culprit->seats.items;
    const struct cm_subject *subject = culprit->charge.subject;
    const struct cm_past_launch *launch = subject ? cm_launch_of(subject) : NULL;
    int *ranks = cm_allocate(culprit->seats.count, sizeof *ranks), count = 0, unique = 0;
    for (int i = 0; i < culprit->seats.count; i++)
        if (seats[i]->launch == (launch ? launch : seats[0]->launch))
            ranks[count++] = seats[i]->rank;
    qsort(ranks, count, sizeof *ranks, ascending);
    for (int i = 0; i < count; i++)
        if (!i || ranks[i] != ranks[unique - 1])
            ranks[unique++] = ranks[i];
    row->ranks = cm_format_ranges(ranks, unique);
    free(ranks);
}

static void set_addresses(const struct cm_inquiry *inquiry, const struct cm_culprit *culprit,
                          struct cm_finding_row *row)
{
    const struct cm_charge *charge = &culprit->charge;
    const struct cm_seat *const *seats = (const struct cm_seat *const *)culprit->seats.items;
    if (!culprit->seats.count ||
        (charge->kind != CM_GPU_FINDING && charge->kind != CM_LINK_FINDING)) {
        row->uuid = cm_format("%s", charge->uuid ? charge->uuid : "");
        row->pci = cm_format("%s", charge->pci ? charge->pci : "");
        return;
    }
    const struct cm_seat *a = seats[0], *b = seats[culprit->seats.count - 1];
    if (charge->kind == CM_LINK_FINDING && charge->subject && charge->seat_count == 2) {
        a = charge->subject->seen[0]->ends[0];
        b = charge->subject->seen[0]->ends[1];
    }
    bool swap =
        strcmp(cm_host_of(inquiry->evidence, a->host), cm_host_of(inquiry->evidence, b->host)) > 0;
    const struct cm_seat *first = swap ? b : a, *second = swap ? a : b;
    row->uuid = a == b || !*a->uuid ? cm_format("%s", a->uuid)
                                    : cm_format("%s,%s", first->uuid, second->uuid);
    row->pci =
        a == b || !*a->pci ? cm_format("%s", a->pci) : cm_format("%s,%s", first->pci, second->pci);
}

static char *text_of(struct cm_inquiry *inquiry, const struct cm_culprit *culprit,
                     struct cm_finding_row *row)
{
    const struct cm_charge *charge = &culprit->charge;
    const struct cm_subject *shown = charge->subject;
    char *text = NULL, *others = NULL;
    if (shown) {
        cm_add_clause(&text, "%s %s", charge->text, set_figures(inquiry, shown, row));
    } else if (charge->basis == CM_BY_HEALTH && culprit->effect) {
        shown = culprit->effect;
        cm_add_clause(&text, "%s; a test with it %s", charge->text,
                      set_figures(inquiry, shown, row));
        free(row->test);
        row->test = cm_format("%s", shown->test->label);
    } else {
        cm_add_clause(&text, "%s", charge->text);
    }
    for (int i = 0; i < culprit->workloads.count; i++) {
        const char *workload = culprit->workloads.items[i];
        if (shown && workload == shown->seen[0]->source->workload)
            continue;
        char *longer = cm_format("%s%s%s", others ? others : "", others ? ", " : "", workload);
        free(others);
        others = longer;
    }
    if (others)
        cm_add_clause(&text, "it also shows in %s", others);
    if (shown && shown->outlasts)
        cm_add_clause(&text, "the later soak was too short to sign it off");
    if (charge->doubt)
        cm_add_clause(&text, "%s", charge->doubt);
    if (!culprit->confirmed)
        cm_add_clause(&text, "it is only a suspect, since the check did not measure it again");
    free(others);
    return text;
}

static void write_finding(struct cm_inquiry *inquiry, const struct cm_culprit *culprit,
                          struct cm_finding_row *row)
{
    const struct cm_charge *charge = &culprit->charge;
    struct cm_words hosts = {0};
    cm_culprit_hosts(inquiry, culprit, &hosts);
    row->hosts = cm_hosts_format(&hosts);
    cm_words_free(&hosts);
    row->kind = cm_format(
        "%s", cm_finding_kind_names[culprit->confirmed ? charge->kind : CM_UNTESTED_FINDING]);
    row->switches = cm_format("%s", charge->switches ? charge->switches : "");
    row->test = cm_format("%s", charge->test);
    row->basis = cm_format("%s", cm_basis_names[charge->basis]);
    row->retests = 0;
    row->certain = !charge->doubt && culprit->confirmed;
    if (charge->unit) {
        row->unit = cm_format("%s", charge->unit);
        row->figure = charge->figure;
        row->reference = charge->reference;
        row->margin = charge->reference > 0 ? charge->figure / charge->reference - 1 : NAN;
    }
    set_ranks(culprit, row);
    set_addresses(inquiry, culprit, row);
    row->text = text_of(inquiry, culprit, row);
    if (charge->kind != CM_UNTESTED_FINDING)
        row->evidence = evidence_of(inquiry, culprit);
}

/* So that n[2-3] goes between n1 and n[2,4]. */
static int compare_hosts(const char *a, const char *b)
{
    char starts[2][64] = {""};
    for (int i = 0; i < 2; i++) {
        char *end = starts[i];
        for (const char *c = i ? b : a; *c && end < starts[i] + sizeof starts[i] - 1; c++)
            if (*c != '[')
                *end++ = (char)(*c == '-' ? ',' : *c);
    }
    int order = strverscmp(starts[0], starts[1]);
    return order ? order : strcmp(a, b);
}

static int gravest_first(const void *left, const void *right)
{
    const struct cm_finding_row *a = left, *b = right;
    int order =
        cm_find_name(a->kind, cm_finding_kind_names) - cm_find_name(b->kind, cm_finding_kind_names);
    order = order ? order : compare_hosts(a->hosts, b->hosts);
    order = order ? order : strverscmp(a->ranks, b->ranks);
    return order ? order : strcmp(a->text, b->text);
}

void cm_write_findings(struct cm_inquiry *inquiry, struct cm_rows *rows)
{
    for (int i = 0; i < inquiry->culprits.count; i++)
        write_finding(inquiry, inquiry->culprits.items[i], cm_rows_add(rows));
    if (rows->count)
        qsort(rows->data, rows->count, rows->table->row_bytes, gravest_first);
}
