/* The program, with two workloads that only audit: one operation, or one move, with a fault or not.
 */
#include "config.h"

#include "tests/cli/audited.h"

#include "kernels/step/view.h"
#include "src/cli/options.h"
#include "src/support/support.h"

#include <math.h>
#include <stdlib.h>

const char *const data_names[] = {"plain", "tiny", "harsh", "alike", NULL};

void upload(struct cm_case *c, void *to, const void *from, size_t bytes)
{
    cm_copy(c->stream, to, from, bytes);
    c->stream->device->ops->drain(c->stream);
}

static double value_at(enum data data, const struct tensor *t, uint64_t key, bool gradient,
                       int64_t i)
{
    uint64_t hash = cm_hash(key, i);
    int64_t row = i / t->width, column = i % t->width;
    double value = cm_uniform_value(hash, 53);
    if (data == TINY && gradient)
        return value * (t->dtype == CM_FP16 ? 1e-6 : 1e-8);
    if (data == HARSH && cm_hash(~key, row) % 5 == 0)
        return 0;
    if (data == HARSH)
        return value * (column % 37 == 5 ? 12 : 1) * (hash % 61 == 0 ? 8 : 1);
    if (data != ALIKE)
        return value;
    bool late = t->rows > t->width ? 2 * row >= t->rows : 2 * column >= t->width;
    return (0.7 + value / 128) * (gradient && late ? -1 : 1);
}

void fill_tensor(struct cm_case *c, struct tensor t, uint64_t key, bool gradient)
{
    enum data data = cm_param(c, "data");
    void *host = cm_allocate(t.rows * t.width, cm_dtype_size(t.dtype));
    for (int64_t i = 0; i < t.rows * t.width; i++)
        cm_store(t.dtype, host, i, value_at(data, &t, key, gradient, i));
    upload(c, t.memory, host, t.rows * t.width * cm_dtype_size(t.dtype));
    free(host);
}

void spoil(struct cm_case *c, struct tensor t)
{
    enum { NEIGHBOURS = 16 };
    int64_t index = t.rows * t.width - 1 - cm_param(c, "at");
    int64_t count = index < NEIGHBOURS ? index + 1 : NEIGHBOURS;
    double values[NEIGHBOURS], squares = 0, element;
    cm_view_read(c->stream, &(struct cm_view){NULL, t.memory, t.dtype, index + 1 - count, 1, count},
                 values);
    for (int64_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    double value = values[count - 1], size = fmax(sqrt(squares / (double)count), fabs(value));
    double by = cm_param_real(c, "by");
    cm_store(t.dtype, &element, 0, value - copysign(by * size, value));
    if (by == 0)
        memset(&element, 0xff, sizeof element);
    upload(c, (char *)t.memory + index * cm_dtype_size(t.dtype), &element, cm_dtype_size(t.dtype));
    cm_metric(c, "planted", (double)index);
}

void do_nothing(struct cm_case *c)
{
    (void)c;
}

int main(int argc, char **argv)
{
    const struct cm_workload *workloads[] = {&audited_operation, &audited_move, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
