/* The verification of a batch that has been served. docs/inference.md says what each part sees. */
#ifndef CM_INFERENCE_CHECKS_H
#define CM_INFERENCE_CHECKS_H

#include "collectives/inference/engine.h"

struct cm_inference_checks {
    struct cm_engine *engine;
    struct cm_audit *audit;
    struct cm_line_audit *line_audit;
    struct cm_buffer *text, *kept_logits; /* for a request's prefill; and the served batch's */
    struct cm_buffer *prefilled_logits;

    /* On the host. The first two are what was served. */
    double *tokens, *best;
    double *expected, *actual; /* room for a row of logits, a page of the cache, or a step */
    double *chosen, *chosen_best;
    double *results; /* of the last layer, at some positions */
    int32_t *words;

    int64_t request; /* that is being prefilled */
    int rounds;
    double noise; /* the most that rounding has been seen to do to a row of those results */
    double logit_error, cache_error;
};

void cm_inference_checks_plan(struct cm_inference_checks *, struct cm_engine *);
void cm_inference_checks_setup(struct cm_inference_checks *);

/* Without communicating: every output was written, and is finite or a token. */
void cm_check_served(struct cm_inference_checks *);
/* The next two are collective, and follow in this order. */
/* Some requests' whole text is prefilled, and must give the logits and the cache of decoding. */
void cm_check_against_prefill(struct cm_inference_checks *);
/* The batch is served again, audited and without a graph, and must give the same. */
void cm_check_against_audited_run(struct cm_inference_checks *);

#endif
