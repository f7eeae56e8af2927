#include "kernels/layers/case.h"

/*
 * Each eighth token repeats an earlier one, by Zipf's law. The others walk through the vocabulary
 * in strides of a prime that is larger than it, so the number that differ is known in advance.
 */
enum { REPEAT_EVERY = 8 };
#define STRIDE UINT64_C(2654435761)

void cm_derive_token(struct reference *r, int64_t row, double *token)
{
    const struct layer_case *s = r->c->state;
    uint64_t step = row - row / REPEAT_EVERY;
    if (row % REPEAT_EVERY == REPEAT_EVERY - 1) {
        double chance = (double)(cm_hash(s->tensors[TOKENS].pattern.key, row) >> 32) * 0x1p-32;
        step = (uint64_t)pow(step, chance) - 1;
    }
    *token = (double)(step * STRIDE % (r->layer->vocab ? r->layer->vocab : r->layer->width));
}

int64_t cm_distinct_tokens(const struct cm_layer *layer)
{
    int64_t steps = layer->rows - layer->rows / REPEAT_EVERY;
    return steps < layer->vocab ? steps : layer->vocab;
}

static void forward(struct reference *r, int64_t row)
{
    int64_t token = (int64_t)*r->input(r, TOKENS, row);
    const double *entry = token < 0 ? NULL : r->input(r, TABLE, token);
    struct exact *y = r->result(r, Y, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i] = (struct exact){entry ? entry[i] : 0};
}

/* Each token's rows, in order. A list ends with -1. */
struct token_rows {
    int32_t *next;   /* for each row */
    int32_t first[]; /* for each token */
};

static const void *list_rows(struct reference *r)
{
    int64_t rows = r->layer->rows, vocab = r->layer->vocab;
    struct token_rows *lists =
        cm_host_alloc(r->c, 1, sizeof *lists + (vocab + rows) * sizeof(int32_t));
    if (!lists)
        return NULL;
    lists->next = lists->first + vocab;
    memset(lists->first, -1, vocab * sizeof *lists->first);
    for (int64_t row = 0; row < rows; row++)
        lists->next[row] = (int32_t)*r->input(r, TOKENS, row);
    for (int32_t row = (int32_t)rows - 1; row >= 0; row--) {
        int32_t token = lists->next[row];
        if (token >= 0) {
            lists->next[row] = lists->first[token];
            lists->first[token] = row;
        }
    }
    return lists;
}

static void backward(struct reference *r, int64_t token)
{
    const struct token_rows *lists = r->survey;
    int64_t width = r->layer->width;
    struct exact *dtable = r->result(r, DTABLE, token);
    memset(dtable, 0, width * sizeof *dtable);
    for (int32_t row = lists->first[token]; row >= 0; row = lists->next[row]) {
        const double *dy = r->input(r, DY, row);
        for (int64_t i = 0; i < width; i++)
            cm_add_term(&dtable[i], dy[i]);
    }
    if (lists->first[token] >= 0)
        cm_finish_sums(dtable, width);
}

const struct form cm_embedding_forms[] = {
    {CM_EMBEDDING, {TABLE, TOKENS}, {Y}, forward, .derive[TOKENS] = cm_derive_token},
    {CM_EMBEDDING_BACKWARD,
     {DY, TOKENS},
     {DTABLE},
     backward,
     .survey = list_rows,
     .flops = 1,
     .sums_down = true,
     .derive[TOKENS] = cm_derive_token},
};

static const struct cm_param params[] = {
    CM_LAYER_PASS_PARAM,
    CM_LAYER_DTYPE_PARAM,
    {"rows", CM_NUMBER, "8K", "32K", "tokens"},
    {"width", CM_NUMBER, "4K", NULL, "the model's hidden size", .namesake = true},
    {"vocab", CM_NUMBER, "32K", "128K", "the vocabulary: rows of the table"},
    {0},
};

static void plan(struct cm_case *c)
{
    struct cm_layer layer = {
        .rows = cm_param(c, "rows"), .width = cm_param(c, "width"), .vocab = cm_param(c, "vocab")};
    cm_layer_plan(c, &cm_embedding_forms[cm_param(c, "pass")], layer);
}

const struct cm_workload cm_embedding_workload =
    CM_LAYER_WORKLOAD("embedding", "a table's row for each token", params, plan, cm_layer_enqueue);
