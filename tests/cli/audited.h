#ifndef AUDITED_H
#define AUDITED_H

#include <clustermark/workload.h>

extern const struct cm_workload audited_operation, audited_move;

/* What a model's tensors may be like. */
enum data {
    PLAIN,
    TINY,  /* gradients of 1e-8 */
    HARSH, /* rows of zeros, and columns and elements that dwarf the rest: softmaxes are peaked */
    ALIKE, /* nearly equal, and a gradient's second half is the negative of its first */
};
extern const char *const data_names[];

#define DATA_PARAM                                                                                 \
    {                                                                                              \
        "data", CM_CHOICE, "plain", NULL, "what the inputs are like", data_names                   \
    }
#define FAULT_PARAMS                                                                               \
    {"at",     CM_NUMBER,       "0", NULL, "the element to spoil, counted back from the last",     \
     .min = 0, .max = INT32_MAX},                                                                  \
    {                                                                                              \
        "by", CM_REAL, "0", NULL, "its error, over its and its neighbours' size; 0 for a NaN",     \
            .min = 0, .max = 100                                                                   \
    }

struct tensor {
    void *memory;
    enum cm_dtype dtype;
    int64_t rows, width;
};

/* These block. */
void fill_tensor(struct cm_case *, struct tensor, uint64_t key, bool gradient);
void upload(struct cm_case *, void *to, const void *from, size_t bytes);
/* As the case's FAULT_PARAMS say. Leaves the element's index in the metric `planted`. */
void spoil(struct cm_case *, struct tensor);

void do_nothing(struct cm_case *);

#endif
