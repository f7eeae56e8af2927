/* Sorts the observations into tests, and joins each with its retests. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More sizes than this are a sweep, whose small ones show mostly noise. */
enum { MOST_CHOSEN_SIZES = 3 };

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        cm_abort("out of host memory");
    return text;
}

const char *cm_phrase(struct cm_inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    cm_list_add(&inquiry->kept, text);
    return text;
}

void cm_add_clause(char **list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *clause = format_list(format, arguments);
    va_end(arguments);
    char *longer = cm_format("%s%s%s", *list ? *list : "", *list ? "; " : "", clause);
    free(clause);
    free(*list);
    *list = longer;
}

int cm_tally(json_t *counts, int add, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *name = format_list(format, arguments);
    va_end(arguments);
    int count = (int)json_integer_value(json_object_get(counts, name)) + add;
    if (add)
        json_object_set_new_nocheck(counts, name, json_integer(count));
    free(name);
    return count;
}

static const struct cm_past_case *original_of(const struct cm_evidence *evidence,
                                              const struct cm_past_case *c)
{
    int number = c->number - (c->index - c->retest_of);
    if (c->retest_of < 0 || c->retest_of >= c->index || number < 0)
        return c;
    const struct cm_past_case *found = evidence->cases.items[number];
    return found->launch->run == c->launch->run && found->retest_of < 0 ? found : c;
}

/* The slices of a soak have one name, so the n-th of each run make a test. */
static void order_cases(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    json_t *turns = json_object(), *orders = json_object();
    for (int i = 0; i < evidence->cases.count; i++) {
        const struct cm_past_case *c = evidence->cases.items[i];
        struct cm_case_notes *notes = &inquiry->cases[i];
        notes->original = original_of(evidence, c);
        if (notes->original != c) {
            notes->order = inquiry->cases[notes->original->number].order;
            inquiry->cases[inquiry->cases[notes->original->number].first].retests++;
            continue;
        }
        int turn = cm_tally(turns, 1, "%d %s", c->launch->run, c->name);
        int first = cm_tally(turns, turn == 1 ? i : 0, "first of %d %s", c->launch->run, c->name);
        notes->turn = turn;
        notes->first = c->in_groups ? first : i;
        notes->order = cm_tally(orders, 0, "%d %s", turn, c->name);
        if (!notes->order)
            notes->order = cm_tally(orders, i + 1, "%d %s", turn, c->name);
    }
    json_decref(turns);
    json_decref(orders);
}

static void find_leading(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    for (size_t i = 0; i < evidence->observation_count; i++)
        inquiry->cases[evidence->observations[i].source->number].has_figure |=
            evidence->observations[i].status == CM_OK;
    json_t *sizes = json_object(), *largest = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < evidence->cases.count; i++) {
            const struct cm_past_case *c = evidence->cases.items[i];
            char *sweep = cm_format("%d %s", c->launch->run, c->family);
            double most = json_number_value(json_object_get(largest, sweep));
            if (pass) {
                inquiry->cases[i].leading =
                    c->size >= most || cm_tally(sizes, 0, "%s", sweep) <= MOST_CHOSEN_SIZES;
            } else if (inquiry->cases[i].has_figure) {
                if (cm_tally(sizes, 1, "%.0f bytes of %s", c->size, sweep) == 1)
                    cm_tally(sizes, 1, "%s", sweep);
                json_object_set_new_nocheck(largest, sweep, json_real(fmax(most, c->size)));
            }
            free(sweep);
        }
    }
    json_decref(sizes);
    json_decref(largest);
}

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a, b);
}

/* A pair's two models in either order are the same hardware. */
static const char *model_of(const struct cm_observation *seen, int which)
{
    if (!seen->ends[0])
        return "";
    return seen->ends[which != (compare_texts(seen->ends[0]->model, seen->ends[1]->model) > 0)]
        ->model;
}

static int compare_tests(const struct cm_case_notes *cases, const struct cm_observation *a,
                         const struct cm_observation *b)
{
    int order = cases[a->source->number].order - cases[b->source->number].order;
    order = order ? order : (int)a->shape - (int)b->shape;
    order = order ? order : (a->nodes > b->nodes) - (a->nodes < b->nodes);
    order = order ? order : (a->ranks > b->ranks) - (a->ranks < b->ranks);
    order = order ? order : compare_texts(model_of(a, 0), model_of(b, 0));
    return order ? order : compare_texts(model_of(a, 1), model_of(b, 1));
}

static int compare_ends(const struct cm_observation *a, const struct cm_observation *b)
{
    int order = a->source->launch->run - b->source->launch->run;
    order = order ? order : !a->ends[0] - !b->ends[0];
    for (int i = 0; i < 2 && !order && a->ends[0]; i++) {
        order = a->ends[i]->host - b->ends[i]->host;
        order = order ? order : a->ends[i]->local_rank - b->ends[i]->local_rank;
    }
    return order;
}

static int by_subject(const void *left, const void *right, void *cases)
{
    const struct cm_observation *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare_tests(cases, a, b);
    order = order ? order : compare_ends(a, b);
    return order ? order : (a > b) - (a < b);
}

/* The words of a key that say no more than their absence would. */
static bool is_plain(const char *word, size_t length)
{
    static const char *const endings[] = {
        "=auto",          "=false",       "=none",
        "=unknown",       " cache=cold",  " op=sum",
        " timing=stream", " group=world", " scale=strong",
        " links=all",     " impl=nccl",   " impl=mpi",
        " impl=cuda",     " impl=blas",   " impl=cublaslt",
        " impl=simd",     " impl=memcpy", " memory=pinned",
        " links=node",    " links=rail",  " traffic=bidirectional"};
    for (int i = 0; i < CM_LENGTH(endings); i++) {
        size_t tail = strlen(endings[i]);
        if (length >= tail && memcmp(word + length - tail, endings[i], tail) == 0)
            return true;
    }
    return false;
}

static const char *label_of(struct cm_inquiry *inquiry, const struct cm_observation *seen)
{
    const char *key = seen->source->name;
    char *name = cm_allocate(strlen(key) + 1, 1), *end = name;
    for (size_t length; *key; key += length) {
        length = 1 + strcspn(key + 1, " ");
        end = is_plain(key, length) ? end : mempcpy(end, key, length);
    }
    const char *scope = "";
    if (seen->shape == CM_PAIR_SHAPE)
        scope = seen->nodes == 1 ? " within nodes" : " between nodes";
    else if (seen->shape == CM_DEVICE_SHAPE && seen->source->in_groups)
        scope = ", compute alone";
    else if (seen->shape == CM_GROUP_SHAPE && seen->ranks > 0)
        scope = cm_phrase(inquiry, " on %d rank%s", seen->ranks, seen->ranks == 1 ? "" : "s");
    const char *label = cm_phrase(inquiry, "%s%s", name, scope);
    free(name);
    return label;
}

static enum cm_field field_of(const struct cm_observation *seen)
{
    if (seen->shape == CM_DEVICE_SHAPE)
        return seen->source->copies ? CM_COPY_FIELD : CM_GPU_FIELD;
    return seen->shape == CM_PAIR_SHAPE ? CM_LINK_FIELD : CM_COLLECTIVE_FIELD;
}

static void add_try(struct cm_subject *subject, const struct cm_observation *seen)
{
    subject->seen_count++;
    if (seen->status == CM_WRONG)
        subject->state = CM_CORRUPT;
    if (seen->status != CM_OK)
        return;
    subject->tries++;
    subject->level = subject->usual = subject->rate = fmax(subject->rate, seen->rate);
    subject->state = subject->state == CM_UNTESTED ? CM_GOOD : subject->state;
}

static void count_hosts(const struct cm_inquiry *inquiry, struct cm_test *test)
{
    bool *met = cm_allocate(inquiry->evidence->host_names.count, sizeof *met);
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        s->test = test;
        for (int i = 0; i < s->seen[0]->member_count; i++) {
            test->hosts += !met[cm_member(s->seen[0], i)->host];
            met[cm_member(s->seen[0], i)->host] = true;
        }
    }
    free(met);
}

static void make_tests(struct cm_inquiry *inquiry)
{
    size_t count = inquiry->evidence->observation_count;
    const struct cm_observation **sorted = inquiry->sorted;
    bool *starts = cm_allocate(count, sizeof *starts);
    size_t tests = 0;
    for (size_t i = 0; i < count; i++)
        tests += starts[i] = !i || compare_tests(inquiry->cases, sorted[i - 1], sorted[i]);
    inquiry->tests = cm_allocate(tests, sizeof *inquiry->tests);
    for (size_t i = 0; i < count; i++) {
        const struct cm_observation *seen = sorted[i];
        const struct cm_case_notes *notes = &inquiry->cases[seen->source->number];
        struct cm_subject *next = &inquiry->subjects[inquiry->subject_count];
        if (starts[i])
            inquiry->tests[inquiry->test_count++] =
                (struct cm_test){seen, label_of(inquiry, seen), field_of(seen), next};
        if (starts[i] || notes->original == seen->source || compare_ends(sorted[i - 1], seen)) {
            *next = (struct cm_subject){&sorted[i], .state = CM_UNTESTED,
                                        .leading = inquiry->cases[notes->original->number].leading};
            inquiry->subject_count++;
            inquiry->tests[inquiry->test_count - 1].count++;
        }
        add_try(&inquiry->subjects[inquiry->subject_count - 1], seen);
    }
    for (int i = 0; i < inquiry->test_count; i++)
        count_hosts(inquiry, &inquiry->tests[i]);
    free(starts);
}

void cm_inquiry_open(struct cm_inquiry *inquiry, const struct cm_evidence *evidence,
                     const struct cm_criteria *criteria)
{
    size_t count = evidence->observation_count;
    *inquiry = (struct cm_inquiry){
        evidence,
        criteria,
        cm_allocate(evidence->cases.count, sizeof *inquiry->cases),
        cm_allocate(count, sizeof(void *)),
        cm_allocate(count, sizeof *inquiry->subjects),
        .present = cm_allocate(evidence->host_names.count, sizeof(void *)),
        .norms = json_object(),
        .stays = cm_allocate(evidence->host_names.count, sizeof *inquiry->stays),
        .repairs = cm_allocate(evidence->host_names.count, sizeof *inquiry->repairs),
        .accused = cm_allocate(evidence->host_names.count, sizeof *inquiry->accused),
        .culprit_numbers = json_object(),
    };
    order_cases(inquiry);
    find_leading(inquiry);
    for (size_t i = 0; i < count; i++)
        inquiry->sorted[i] = &evidence->observations[i];
    qsort_r(inquiry->sorted, count, sizeof(void *), by_subject, inquiry->cases);
    make_tests(inquiry);
    cm_find_successors(inquiry);
    cm_find_presences(inquiry);
}

void cm_inquiry_close(struct cm_inquiry *inquiry)
{
    for (int i = 0; i < inquiry->evidence->cases.count; i++) {
        free(inquiry->cases[i].suspects.items);
        free(inquiry->cases[i].partners.items);
    }
    for (int i = 0; i < inquiry->test_count; i++)
        free(inquiry->tests[i].notes);
    for (int i = 0; i < inquiry->culprits.count; i++) {
        struct cm_culprit *culprit = inquiry->culprits.items[i];
        free(culprit->seats.items);
        free(culprit->workloads.items);
    }
    for (int i = 0; i < inquiry->evidence->host_names.count; i++) {
        free(inquiry->accused[i].items);
        free(inquiry->stays[i].items);
        free(inquiry->repairs[i].items);
    }
    free(inquiry->stays);
    json_decref(inquiry->norms);
    free(inquiry->present);
    for (int i = 0; i < inquiry->kept.count; i++)
        free(inquiry->kept.items[i]);
    void *arrays[] = {inquiry->cases,          inquiry->sorted,          inquiry->subjects,
                      inquiry->tests,          inquiry->repairs,         inquiry->accused,
                      inquiry->culprits.items, inquiry->presences.items, inquiry->kept.items};
    for (int i = 0; i < CM_LENGTH(arrays); i++)
        free(arrays[i]);
    json_decref(inquiry->culprit_numbers);
}
