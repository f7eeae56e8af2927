/* Rows of attention and of its gradients by the plain formulas, in float64. */
#ifndef CM_ATTENTION_REFERENCE_H
#define CM_ATTENTION_REFERENCE_H

#include "kernels/attention/attention.h"

enum { CM_WIDEST_HEAD = 128 };
enum cm_attention_input { CM_Q, CM_K, CM_V, CM_DOUT, CM_ATTENTION_INPUTS };

/* The whole sequence's inputs. A row is one position of one head; heads count through the batch. */
struct cm_attention_source {
    struct cm_attention problem;
    struct cm_pattern patterns[CM_ATTENTION_INPUTS];
    void (*read)(const struct cm_attention_source *, enum cm_attention_input, int64_t row,
                 double *values);
};

/* One that reads from the generator. `dout` is NULL for the forward pass alone. */
struct cm_attention_source cm_attention_source(const struct cm_attention_case *,
                                               const struct cm_buffer *dout);

static inline int64_t cm_keys_seen(const struct cm_attention *p, int64_t position)
{
    return p->causal ? position + 1 : p->seq;
}

/* A weighted sum of rows of an input. The caller sets `position`, and the rest to zero. */
struct cm_reference_row {
    int64_t position;
    double values[CM_WIDEST_HEAD];
    double lse;     /* of a row of `out` */
    double squares; /* the mean square that its weights give an element */
    /* Gradients: the same for an error of 1 in each dOut . V, and for one in each P and dS. */
    double dot_squares, underflow_squares;
};

/* `weights` is scratch for count x seq numbers. */
void cm_reference_out(const struct cm_attention_source *, int64_t head, struct cm_reference_row *,
                      int count, double *weights);

/* What the gradients need of the forward pass, for each row of Q: lse, and dOut . out. */
struct cm_row_totals {
    double lse, delta;
};

double cm_reference_delta(const struct cm_attention_source *, int64_t row, const double *out);

enum { CM_MOST_GRADIENT_ROWS = 16 };
/* Rows of the gradient of Q, K or V, in one of that tensor's own heads. */
void cm_reference_gradient(const struct cm_attention_source *, const struct cm_row_totals *,
                           enum cm_attention_input, int64_t head, struct cm_reference_row *,
                           int count);

#endif
