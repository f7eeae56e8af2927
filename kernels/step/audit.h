/*
 * Checks the operations of a long step one by one, each against float64 on the inputs that it was
 * in fact given, so that rounding does not build up and no rank needs the whole model.
 */
#ifndef CM_AUDIT_H
#define CM_AUDIT_H

#include "kernels/attention/backward.h"
#include "kernels/decode_attention/decode.h"
#include "kernels/gemm/gemm.h"
#include "kernels/layers/layers.h"

struct cm_audit;

/* In `setup`. The case owns it. NULL if the case has failed. */
struct cm_audit *cm_audit_new(struct cm_case *);
/* Says where the operations that follow belong, for the report of a wrong one. */
void cm_audit_place(struct cm_audit *, const char *format, ...) CM_PRINTF(2);
/* What was last said. */
const char *cm_audit_last_place(const struct cm_audit *);

/*
 * One of these comes just before the launch on the case's stream, and cm_audit_conclude just after
 * it. They block. With NULL for the audit they do nothing, as cm_audit_place does.
 */
void cm_audit_product(struct cm_audit *, const struct cm_gemm *, const struct cm_gemm_operands *);
void cm_audit_layer(struct cm_audit *, const struct cm_layer *, const struct cm_layer_operands *);
void cm_audit_attention(struct cm_audit *, const struct cm_attention *,
                        const struct cm_attention_operands *);
void cm_audit_attention_backward(struct cm_audit *, const struct cm_attention *,
                                 const struct cm_attention_backward_operands *);
/* `lengths` is on the host. */
void cm_audit_decode(struct cm_audit *, const struct cm_decode *, const struct cm_decode_operands *,
                     const int32_t *lengths);
/* Marks the case wrong unless the results are right. */
void cm_audit_conclude(struct cm_audit *);

#endif
