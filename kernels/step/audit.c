#include "kernels/step/auditor.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void release(void *object)
{
    struct cm_audit *a = object;
    for (int i = 0; i < CM_AUDIT_ROOMS; i++)
        free(a->rooms[i].memory);
}

struct cm_audit *cm_audit_new(struct cm_case *c)
{
    struct cm_audit *a = cm_host_alloc(c, 1, sizeof *a);
    if (!a)
        return NULL;
    a->c = c;
    a->key = cm_hash(cm_param(c, "seed"), c->rank);
    cm_defer(c, release, a);
    return a;
}

void cm_audit_place(struct cm_audit *a, const char *format, ...)
{
    if (!a)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(a->place, sizeof a->place, format, arguments);
    va_end(arguments);
}

const char *cm_audit_last_place(const struct cm_audit *a)
{
    return a ? a->place : "";
}

bool cm_audit_begin(struct cm_audit *a, const int64_t shape[CM_SHAPE_NUMBERS], const char *format,
                    ...)
{
    if (!a || a->over)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(a->operation, sizeof a->operation, format, arguments);
    va_end(arguments);

    uint64_t series = 0;
    for (int i = 0; i < CM_SHAPE_NUMBERS; i++)
        series = cm_hash(series, shape[i]);
    a->turn = (struct cm_audit_turn){a->turns[series % CM_AUDIT_SERIES]++, a->key ^ series};
    return true;
}

/* It is kept for the next launch, since fresh pages cost more than the sums that fill them. */
void *cm_audit_room(struct cm_audit *a, int64_t count, size_t size)
{
    if (a->room_count == CM_AUDIT_ROOMS)
        cm_abort("the audit of %s has too many arrays", a->operation);
    struct cm_audit_room *room = &a->rooms[a->room_count++];
    size_t bytes = (count ? count : 1) * size;
    if (bytes > room->bytes) {
        free(room->memory);
        *room = (struct cm_audit_room){malloc(bytes), bytes};
    }
    if (!room->memory)
        cm_abort("out of host memory (%zu bytes, for the audit of %s)", bytes, a->operation);
    return memset(room->memory, 0, bytes);
}

double *cm_audit_read(struct cm_audit *a, struct cm_view view)
{
    double *values = cm_audit_room(a, view.rows * view.width, sizeof *values);
    cm_view_read(a->c->stream, &view, values);
    return values;
}

struct cm_expected *cm_audit_expect(struct cm_audit *a, struct cm_view view)
{
    struct cm_expected *bounds = cm_audit_room(a, view.rows * view.width, sizeof *bounds);
    a->outputs[a->output_count++] = (struct cm_audited_output){view, bounds};
    return bounds;
}

struct whereabouts {
    char text[300];
};

static struct whereabouts whereabouts(const struct cm_audit *a)
{
    struct whereabouts where;
    snprintf(where.text, sizeof where.text, "%s%s%s", a->place, *a->place ? ", " : "",
             a->operation);
    return where;
}

void cm_audit_give_up(struct cm_audit *a, const char *why)
{
    cm_fail(a->c, "%s: %s", whereabouts(a).text, why);
    a->over = true;
}

static void judge(struct cm_audit *a, const struct cm_audited_output *output)
{
    const struct cm_view *w = &output->view;
    const double *actual = cm_audit_read(a, *w);
    double rounding = ldexp(1, -cm_dtype_bits(w->dtype)), least = cm_least_error(w->dtype);
    for (int64_t i = 0; i < w->rows * w->width; i++) {
        struct cm_expected bound = output->bounds[i];
        double excess =
            fabs(actual[i] - bound.value) - least - rounding * (fabs(bound.value) + bound.slack);
        if (!(excess <= bound.slack)) {
            cm_view_wrong(a->c, whereabouts(a).text, w, i, bound.value, actual[i]);
            a->over = true;
            return;
        }
        if (excess > a->largest_share * bound.slack)
            a->largest_share = excess / bound.slack;
    }
}

void cm_audit_conclude(struct cm_audit *a)
{
    if (!a)
        return;
    for (int i = 0; i < a->output_count && !a->over; i++)
        judge(a, &a->outputs[i]);
    a->launches += a->output_count > 0;
    a->output_count = a->room_count = 0;
    cm_metric(a->c, "audited_launches", (double)a->launches);
    cm_metric(a->c, "audit_error_share", a->largest_share);
    cm_note_progress(false);
}
