/*
 * All that a clustermark plug-in needs, in C99 or C++11 and later. docs/plugins.md is the manual.
 *
 * A plug-in is one implementation of one operation. It says which, and defines clustermark_run:
 *
 *     CLUSTERMARK_PLUGIN(softmax, CLUSTERMARK_CPU);
 *
 *     const char *clustermark_run(const struct clustermark_softmax *p,
 *                                 const struct clustermark_context *context) { ... }
 *
 * Later versions only add: members at the ends of structs, values at the ends of enums, operations,
 * and optional functions. A plug-in is never given a problem that its own version cannot describe,
 * so a library that works now keeps working. One built for a later version is refused.
 */
#ifndef CLUSTERMARK_PLUGIN_H
#define CLUSTERMARK_PLUGIN_H

#include <stdint.h>

#define CLUSTERMARK_PLUGIN_VERSION 1

enum { CLUSTERMARK_CPU = 1, CLUSTERMARK_CUDA = 2 };

/* Values of `type`. Those from TF32 on are only for gemm. */
enum {
    CLUSTERMARK_FP64 = 1,
    CLUSTERMARK_FP32 = 2,
    CLUSTERMARK_FP16 = 3,
    CLUSTERMARK_BF16 = 4,
    CLUSTERMARK_TF32 = 5,
    CLUSTERMARK_FP8_E4M3 = 6,
    CLUSTERMARK_FP8_E5M2 = 7,
    CLUSTERMARK_MXFP8 = 8,
    CLUSTERMARK_NVFP4 = 9,
    CLUSTERMARK_INT8 = 10,
    CLUSTERMARK_INT32 = 11
};

/* One for each problem, from clustermark_prepare to clustermark_release. */
struct clustermark_context {
    int32_t units;      /* a GPU's multiprocessors, or the CPU threads that the plug-in may use */
    int32_t capability; /* of a GPU: 80, 90, ...; 0 on a CPU */

    /* clustermark_check may set these. */
    int64_t workspace_bytes;
    int64_t packed_bytes; /* see struct clustermark_quant_gemm */

    void *stream;    /* a cudaStream_t; NULL on a CPU, and in clustermark_check */
    void *workspace; /* only in clustermark_run: 256-byte aligned, and it may hold anything */
    void *state;     /* the plug-in's own: clustermark_prepare may set it */
};

/*
 * Declares the plug-in, once, at the start of a line. The operation is the end of the name of one
 * of the structs below. Only clustermark_run must be defined. Each function but the last returns
 * NULL, or a reason that stays readable until the next call.
 *
 * check    Declines the problem by giving a reason, which skips the case. Without it every problem
 *          is accepted. It may be called often, and where there is no device, so it uses none.
 * pack     Only for quant_gemm: see there.
 * prepare  Once for each problem, outside timing. A reason fails the case.
 * run      Writes every element of every output, from these inputs; it changes no other input. On a
 *          CPU all work is done when it returns. On a GPU it enqueues all work on `stream`, or
 *          makes that wait for it, and does not wait itself. A reason fails the case.
 * release  After the last run has finished, if prepare did not fail.
 *
 * Tensors are NULL in check and prepare. In run they are the device's memory, at addresses that
 * change from call to call, and NULL where the pass does not use them. They do not overlap, are
 * dense and row-major, and are 64-byte aligned unless it says otherwise. Their elements have `type`
 * unless the pointer has one. Sums are in fp32 or wider, and for fp64 in fp64.
 */
#define CLUSTERMARK_PLUGIN(operation, backend)                                                     \
    CLUSTERMARK_EXPORT const char *clustermark_check(const struct clustermark_##operation *,       \
                                                     struct clustermark_context *);                \
    CLUSTERMARK_EXPORT const char *clustermark_pack(const struct clustermark_##operation *,        \
                                                    const struct clustermark_context *, void *);   \
    CLUSTERMARK_EXPORT const char *clustermark_prepare(const struct clustermark_##operation *,     \
                                                       struct clustermark_context *);              \
    CLUSTERMARK_EXPORT const char *clustermark_run(const struct clustermark_##operation *,         \
                                                   const struct clustermark_context *);            \
    CLUSTERMARK_EXPORT void clustermark_release(const struct clustermark_context *);               \
    CLUSTERMARK_EXPORT const struct clustermark_identity clustermark_plugin;                       \
    const struct clustermark_identity clustermark_plugin = {CLUSTERMARK_PLUGIN_VERSION, backend,   \
                                                            #operation}

/*
 * CLUSTERMARK_TUNE(TILE, 32, 16, 64); at the start of a line has the source compiled with
 * -DTILE=32, and by the judge with each of the other values too.
 */
#define CLUSTERMARK_TUNE(name, ...) struct clustermark_identity

struct clustermark_identity {
    int32_t version, backend;
    const char *operation;
};

#ifdef __cplusplus
#define CLUSTERMARK_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define CLUSTERMARK_EXPORT extern __attribute__((visibility("default")))
#endif

/* ---- Products ---- */

/*
 * c[i][j] = scale x the sum over l of a[i][l] b[j][l], for each of `batch` products.
 *
 *     type       a, b                 block  c_type, unless it is fp32
 *     FP64, FP32, FP16, BF16                 the same
 *     TF32       fp32                        FP32; the products may keep only 11 bits of each input
 *     INT8       int8                        INT32, exactly
 *     FP8_E4M3   E4M3                        BF16
 *     FP8_E5M2   a E5M2, b E4M3              BF16
 *     MXFP8      E4M3                 32     BF16
 *     NVFP4      E2M1, two to a byte  16     BF16; the first of a pair is in the low bits
 *
 * With a block, each run of so many inputs along k is multiplied by a scale of one byte: UE8M0 in
 * MXFP8, and UE4M3 in NVFP4. The scales of a matrix with R rows and B = k / block take
 * ceil(R / 128) x ceil(B / 4) x 512 bytes, and that of row r and block b is at
 * (r / 128 x ceil(B / 4) + b / 4) x 512 + r % 32 x 16 + r % 128 / 32 x 4 + b % 4.
 */
struct clustermark_gemm {
    int32_t type, c_type;
    int64_t m, n, k, batch;
    /* The m rows are `groups` runs of group_rows[g] >= 0 rows, each with its own b. */
    int64_t groups;
    const int64_t *group_rows; /* on the host, in check and prepare too; NULL with one group */
    int32_t a_transposed;      /* each matrix of a is stored [k][m] */
    int32_t b_transposed;      /* each matrix of b is stored [k][n] */
    int32_t accumulate;        /* adds to c; in check and prepare: some runs will */
    int32_t fast_accumulate;   /* fp8 sums may stay in the tensor cores' short accumulators */
    int32_t alignment;         /* of a, b and c, in bytes: 64, or less for parts of a matrix */
    float scale;               /* only in run; 1 but for the fp8 and block-scaled types */

    const void *a;                      /* [batch][m][k] */
    const void *b;                      /* [groups][batch][n][k] */
    void *c;                            /* [batch][m][n] */
    const uint8_t *a_scales, *b_scales; /* [groups][batch] arrays; a's rows count from its group */
};

/*
 * c[i][j] = the sum over l of a[i][l] x weight[j][l] x scales[j][l / group_size]. Weights are
 * two's-complement integers of 4 or 8 bits; of a pair in one byte, the first is in the low bits.
 *
 * For another layout, have clustermark_check set `packed_bytes`, and define clustermark_pack. That
 * is called outside timing, with no stream or state, whenever there are new weights. It reads
 * `weights` and `scales` on the host, and fills so many zeroed bytes there. clustermark_run then
 * gets a copy of them in `packed`, in place of the two.
 */
struct clustermark_quant_gemm {
    int32_t type, bits;
    int64_t m, n, k;
    int64_t group_size; /* a power of two from 32; a row's last group may be short */

    const void *a;          /* [m][k] */
    const uint8_t *weights; /* [n][ceil(k x bits / 8)] */
    const void *scales;     /* [n][ceil(k / group_size)] */
    const void *packed;
    void *c; /* [m][n] */
};

/* ---- Attention. Query head h uses KV head h / (heads / kv_heads). ---- */

/*
 * With s = q k^T / sqrt(head_dim): out = softmax(s) v, and lse = log(sum(exp(s))) along each row.
 *
 * The backward pass reads `out` and `lse`, and with p = exp(s - lse) and
 * ds = p (dout v^T - sum(dout out)) / sqrt(head_dim), writes dq = ds k, dk = ds^T q and
 * dv = p^T dout. Those of k and v are summed over the query heads that share them.
 */
struct clustermark_attention {
    int32_t type, backward;
    int64_t batch, heads, kv_heads, seq, head_dim;
    int32_t causal; /* query i sees keys 0 to i */

    const void *q;     /* [seq][batch][heads][head_dim] */
    const void *k, *v; /* [seq][batch][kv_heads][head_dim] */
    void *out;         /* like q */
    float *lse;        /* [seq][batch][heads] */
    const void *dout;  /* like q */
    void *dq, *dk, *dv;
};

/*
 * The same forward pass for one query of each request, against lengths[request] >= 1 keys. Key j is
 * in slot j % page_size of page table[request][j / page_size]. Slots without a key hold NaN.
 */
struct clustermark_decode_attention {
    int32_t type;
    int64_t batch, heads, kv_heads, head_dim, pages, page_size, table_width;
    int64_t prefix; /* all requests start with the same pages for so many keys; may be 0 */

    const void *q;          /* [batch][heads][head_dim] */
    const void *k, *v;      /* [pages][kv_heads][page_size][head_dim] */
    const int32_t *table;   /* [batch][table_width]; -1 after a request's last page */
    const int32_t *lengths; /* [batch], with the prefix */
    void *out;              /* like q */
    float *lse;             /* [batch][heads] */
};

/* ---- Layers. Tensors are [rows][width] and sums run along a row, unless it says otherwise. ----
 */

/*
 * With r = 1 / sqrt(mean(x^2) + epsilon): y = weight x r.
 * Backward: dx = r (dy weight - x r^2 mean(dy weight x)), and dweight = dy x r, summed over rows.
 */
struct clustermark_rmsnorm {
    int32_t type, backward;
    int64_t rows, width;
    float epsilon;

    const void *x, *dy;
    const void *weight; /* [width] */
    void *y, *dx;
    void *dweight; /* [width] */
};

/* y = exp(x) / sum(exp(x)). Backward, which reads y and not x: dx = y (dy - sum(y dy)). */
struct clustermark_softmax {
    int32_t type, backward;
    int64_t rows, width;

    const void *x, *dy;
    void *y, *dx;
};

/*
 * With s = 1 / (1 + exp(-gate)): y = x gate s.
 * Backward: dx = dy gate s, and dgate = dy x s (1 + gate (1 - s)).
 */
struct clustermark_swiglu {
    int32_t type, backward;
    int64_t rows, width;

    const void *x, *gate, *dy;
    void *y, *dx, *dgate;
};

/*
 * A row is a head, at position first_position + row / position_rows. With j = i + width / 2, and
 * that position's cos = angles[i] and sin = angles[j]: y[i] = x[i] cos - x[j] sin, and
 * y[j] = x[j] cos + x[i] sin. Backward: dx is the same of dy, with -sin.
 */
struct clustermark_rope {
    int32_t type, backward;
    int64_t rows, width; /* the width is even */
    int64_t first_position, position_rows;

    const void *x, *dy;
    const float *angles; /* [position][width], from position 0 */
    void *y, *dx;
};

/*
 * lse = log(sum(exp(x))), and loss = lse - x[token].
 * Backward, which reads lse: dx = dloss exp(x - lse), less dloss at the token.
 */
struct clustermark_cross_entropy {
    int32_t type, backward;
    int64_t rows, vocab;

    const void *x;         /* [rows][vocab] */
    const int32_t *tokens; /* [rows], from 0 to vocab - 1 */
    const float *dloss;    /* [rows] */
    float *loss, *lse;     /* [rows] */
    void *dx;              /* like x */
};

/* y[row] = table[token]. Backward: dtable[t] = the sum of the dy[row] whose token is t, or 0. */
struct clustermark_embedding {
    int32_t type, backward;
    int64_t rows, width, vocab;

    const int32_t *tokens; /* [rows], from 0 to vocab - 1; they may repeat */
    const void *table;     /* [vocab][width] */
    const void *dy;
    void *y;
    void *dtable; /* like table */
};

/*
 * In place: mean = beta1 mean + (1 - beta1) gradient, variance = beta2 variance + (1 - beta2)
 * gradient^2, and then, with m = mean / (1 - beta1^step) and v = variance / (1 - beta2^step),
 * master -= rate (decay master + m / (sqrt(v) + epsilon)).
 */
struct clustermark_adamw {
    int32_t type;
    int64_t rows, width, step;
    double rate, beta1, beta2, epsilon, decay;

    const void *gradient;
    float *master, *mean, *variance;
    void *y; /* the new master, in the type; NULL if that is fp32 */
};

/* ---- STREAM ---- */

enum {
    CLUSTERMARK_COPY = 1,  /* a = b */
    CLUSTERMARK_SCALE = 2, /* a = scalar b */
    CLUSTERMARK_ADD = 3,   /* a = b + c */
    CLUSTERMARK_TRIAD = 4  /* a = b + scalar c */
};

struct clustermark_stream {
    int32_t type, op;
    int64_t count;
    double scalar;

    void *a; /* [count], as are the others */
    const void *b, *c;
};

#endif
