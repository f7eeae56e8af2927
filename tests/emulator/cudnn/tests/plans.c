/*
 * Has cuDNN plan the product's graph for a device that is only described, and prints its version
 * and first choice.
 *
 *     plans DEVICE-JSON fp16|bf16 BATCH HEADS KV_HEADS SEQ HEAD_DIM CAUSAL
 */
#include "kernels/attention/cudnn_graph.h"

#include <stdio.h>
#include <stdlib.h>

static int64_t number(const char *text)
{
    return strtoll(text, NULL, 10);
}

int main(int argc, char **argv)
{
    if (argc != 9)
        return 2;
    struct cm_attention problem = {
        .dtype = strcmp(argv[2], "bf16") == 0 ? CM_BF16 : CM_FP16,
        .batch = number(argv[3]),
        .heads = number(argv[4]),
        .kv_heads = number(argv[5]),
        .seq = number(argv[6]),
        .head_dim = number(argv[7]),
        .causal = number(argv[8]),
    };
    struct cm_cudnn_scope scope = {0};
    scope.api = cm_cudnn_load(&scope.error);
    struct cm_cudnn_target target = {
        .described = CM_CUDNN_MAKE(&scope, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR,
                                   {CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                    (int64_t)strlen(argv[1]) + 1, argv[1]})};
    cudnnBackendDescriptor_t graph = cm_cudnn_attention_graph(&scope, &problem, NULL);
    struct cm_cudnn_candidate first;
    struct cm_error why_none = {0};
    int found = cm_cudnn_candidates(&scope, target, graph, &first, 1, &why_none);
    char version[32];
    cm_cudnn_version(version, sizeof version);
    if (found)
        printf("%s %s\n", version, first.description);
    else
        fprintf(stderr, "%s\n", cm_error_is_set(&scope.error) ? scope.error.text : why_none.text);
    cm_cudnn_release(&scope, 0);
    return !found;
}
