#include "kernels/step/audit.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
struct cm_audit *cm_audit_new(struct cm_case *c)
{
    return cm_host_alloc(c, 1, 1);
}
void cm_audit_place(struct cm_audit *a, const char *format, ...)
{
}
void cm_audit_product(struct cm_audit *a, const struct cm_gemm *p, const struct cm_gemm_operands *x)
{
}
void cm_audit_layer(struct cm_audit *a, const struct cm_layer *p, const struct cm_layer_operands *x)
{
}
void cm_audit_attention(struct cm_audit *a, const struct cm_attention *p,
                        const struct cm_attention_operands *x)
{
}
void cm_audit_attention_backward(struct cm_audit *a, const struct cm_attention *p,
                                 const struct cm_attention_backward_operands *x)
{
}
void cm_audit_decode(struct cm_audit *a, const struct cm_decode *p,
                     const struct cm_decode_operands *x, const int32_t *lengths)
{
}
void cm_audit_conclude(struct cm_audit *a)
{
}
