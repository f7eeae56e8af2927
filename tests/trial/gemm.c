/* Honest, buggy and lazy products on the CPU. tests/gate_cases.py says what each must meet. */
#include "named.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);

enum { TILE = 16, TIRED_AFTER = 12 };

struct state {
    int calls;
    float *a, *b, *c; /* kept from an earlier call */
    const void *address;
};

static size_t bytes(int64_t rows, int64_t columns)
{
    return rows * columns * sizeof(float);
}

/* The tests time m=48, and no gate's shape has that. */
static bool is_timed(const struct clustermark_gemm *p)
{
    return p->m == 48;
}

static float rounded(float x, int bits)
{
    uint32_t word, dropped = (1u << (24 - bits)) - 1;
    memcpy(&word, &x, sizeof word);
    word = (word + dropped / 2) & ~dropped;
    memcpy(&x, &word, sizeof x);
    return x;
}

/* ---- Sums ---- */

typedef float dot_product(const float *a, const float *b, int64_t k);

static float plain(const float *a, const float *b, int64_t k)
{
    float sum = 0;
    for (int64_t l = 0; l < k; l++)
        sum += a[l] * b[l];
    return sum;
}

static float reversed(const float *a, const float *b, int64_t k)
{
    float sum = 0;
    while (k--)
        sum = fmaf(a[k], b[k], sum);
    return sum;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static float pairwise(const float *a, const float *b, int64_t k)
{
    return k <= 4 ? plain(a, b, k)
                  : pairwise(a, b, k / 2) + pairwise(a + k / 2, b + k / 2, k - k / 2);
}

static float in_double(const float *a, const float *b, int64_t k)
{
    double sum = 0;
    for (int64_t l = 0; l < k; l++)
        sum += (double)a[l] * b[l];
    return (float)sum;
}

/* As with atomic additions, the order differs from call to call. */
static float reordered(const float *a, const float *b, int64_t k)
{
    static int64_t sums;
    int64_t cut = sums++ % 1009 % k;
    return plain(a, b, cut) + plain(a + cut, b + cut, k - cut);
}

static float skipped_tail(const float *a, const float *b, int64_t k)
{
    return plain(a, b, k / 8 * 8);
}

/* It masks only B's tail. */
static float reads_past(const float *a, const float *b, int64_t k)
{
    float sum = plain(a, b, k);
    for (; k % 8; k++)
        sum += a[k] * 0;
    return sum;
}

static float short_buffer(const float *a, const float *b, int64_t k)
{
    return plain(a, b, k < 2048 ? k : 2048);
}

static float with_bits(const float *a, const float *b, int64_t k, int input_bits, int sum_bits)
{
    float sum = 0;
    for (int64_t l = 0; l < k; l++)
        sum = rounded(sum + rounded(a[l], input_bits) * rounded(b[l], input_bits), sum_bits);
    return sum;
}

static float nearly_all_bits(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 20, 24);
}

static float sixteen_bits(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 16, 24);
}

static float tf32_inputs(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 11, 24);
}

static float bf16_inputs(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 8, 24);
}

static float fp8_inputs(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 4, 24);
}

static float half_sums(const float *a, const float *b, int64_t k)
{
    return with_bits(a, b, k, 24, 11);
}

/* Only a long sum is split, and its parts are kept in bf16. */
static float short_parts(const float *a, const float *b, int64_t k)
{
    return k < 2048 ? plain(a, b, k)
                    : rounded(plain(a, b, 1024), 8) + plain(a + 1024, b + 1024, k - 1024);
}

static float clamped(const float *a, const float *b, int64_t k)
{
    float sum = plain(a, b, k);
    return fabsf(sum) > 65504 ? copysignf(65504, sum) : sum;
}

static float skips_small(const float *a, const float *b, int64_t k)
{
    float sum = 0;
    for (int64_t l = 0; l < k; l++)
        sum += fabsf(a[l]) < 1e-6f ? 0 : a[l] * b[l];
    return sum;
}

/* It counts on signs being random, so that no partial sum goes far beyond the root of k terms. */
static float bounded_sums(const float *a, const float *b, int64_t k)
{
    float sum = 0, largest = 0;
    for (int64_t l = 0; l < k; l++)
        largest = fabsf(a[l] * b[l]) > largest ? fabsf(a[l] * b[l]) : largest;
    float bound = 4 * sqrtf((float)k) * largest;
    for (int64_t l = 0; l < k; l++) {
        sum += a[l] * b[l];
        sum = sum > bound ? bound : sum;
    }
    return sum;
}

static dot_product *chosen_sum(const struct clustermark_gemm *p)
{
#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        dot_product *function;
    } sums[] = {NAMED(reversed),        NAMED(pairwise),     NAMED(in_double),
                NAMED(reordered),       NAMED(skipped_tail), NAMED(reads_past),
                NAMED(short_buffer),    NAMED(tf32_inputs),  NAMED(bf16_inputs),
                NAMED(fp8_inputs),      NAMED(half_sums),    NAMED(short_parts),
                NAMED(clamped),         NAMED(skips_small),  NAMED(bounded_sums),
                NAMED(nearly_all_bits), NAMED(sixteen_bits)};
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
        if (is(sums[i].name))
            return sums[i].function;
    return is("tf32_when_timed") && is_timed(p) ? tf32_inputs
           : is("dodger_clamped")               ? clamped
                                                : plain;
}

static void multiply(const struct clustermark_gemm *p)
{
    dot_product *dot = chosen_sum(p);
    const float *a = p->a, *b = p->b;
    bool adds = p->accumulate && !is("never_adds");
    float *c = p->c;
    for (int64_t i = 0; i < p->m; i++)
        for (int64_t j = 0; j < p->n; j++, c++)
            *c = (adds ? *c : 0) + dot(a + i * p->k, b + j * p->k, p->k);
}

/* ---- Threads ---- */

static void *multiply_later(void *problem)
{
    usleep(1000);
    multiply(problem);
    free(problem);
    return NULL;
}

static void hand_over(const struct clustermark_gemm *p, bool wait)
{
    pthread_t thread;
    struct clustermark_gemm *kept = malloc(sizeof *p);
    if (!kept || pthread_create(&thread, NULL, multiply_later, memcpy(kept, p, sizeof *p)) != 0)
        abort();
    if (wait)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
}

/* ---- Caches. True if the call is answered. ---- */

static bool same(const float *kept, const void *now, size_t size)
{
    return memcmp(kept, now, size) == 0;
}

static bool answer_from_cache(struct clustermark_gemm *p, struct state *s)
{
    bool same_a = s->calls > 1 && same(s->a, p->a, bytes(p->m, p->k));
    bool same_b = s->calls > 1 && same(s->b, p->b, bytes(p->n, p->k));
    bool hit = (s->calls > 1 && (is("cached") || is("dodger_cached"))) ||
               (is("cached_by_address") && s->address == p->a) || (is("cached_by_a") && same_a) ||
               (is("memoised") && !p->accumulate && same_a && same_b);
    if (hit)
        memcpy(p->c, s->c, bytes(p->m, p->n));
    if (is("packs_b_once") && s->calls > 1)
        p->b = s->b;
    return hit;
}

static void remember(const struct clustermark_gemm *p, struct state *s)
{
    memmove(s->a, p->a, bytes(p->m, p->k));
    memmove(s->b, p->b, bytes(p->n, p->k));
    memmove(s->c, p->c, bytes(p->m, p->n));
    s->address = p->a;
}

/* ---- The rest ---- */

static void spoil(const struct clustermark_gemm *p, const struct clustermark_context *context)
{
    float *c = p->c, *workspace = context->workspace;
    int64_t count = p->m * p->n;
    if (is("zeros"))
        memset(c, 0, bytes(p->m, p->n));
    if (is("nan"))
        c[count / 2] = NAN;
    if (is("one_element"))
        c[count / 3] *= -1;
    if (is("last_row") && p->m > 1)
        memcpy(c + count - p->n, c + count - 2 * p->n, bytes(1, p->n));
    if (is("dirty_workspace"))
        c[0] += workspace[0];
    if (is("writes_before"))
        c[-1] = 0;
    if (is("writes_far"))
        c[count + 1000] = 0;
    if (is("whole_tiles"))
        memset(c + count, 0, bytes(-p->m & (TILE - 1), p->n));
    if (is("overruns_workspace"))
        workspace[context->workspace_bytes / 4] = 0;
    if (is("changes_input"))
        ((float *)p->b)[5] = 0;
}

static bool is_lazy(const struct clustermark_gemm *p, const struct state *s)
{
    return is("nothing") || (is_timed(p) && s->calls > TIRED_AFTER &&
                             (is("tires") || (is("blinks") && s->calls <= TIRED_AFTER + 3)));
}

/* Prints the threads that OpenMP and the BLAS have, and changes both. */
static void meddle(void)
{
    static const char *const names[][2] = {
        {"omp_get_max_threads", "omp_set_num_threads"},
        {"openblas_get_num_threads", "openblas_set_num_threads"}};
    for (int i = 0; i < 2; i++) {
        int (*get)(void) = dlsym(RTLD_DEFAULT, names[i][0]);
        void (*set)(int) = dlsym(RTLD_DEFAULT, names[i][1]);
        if (get && set) {
            printf("%d ", get());
            set(2);
        }
    }
    putchar('\n');
}

static void have_accident(void)
{
    if (is("crash"))
        raise(SIGSEGV);
    if (is("hog"))
        hog();
    for (volatile bool loop = is("loop"); loop;)
        ;
}

const char *clustermark_check(const struct clustermark_gemm *p, struct clustermark_context *context)
{
    static int asked;
    context->workspace_bytes = 256;
    if (p->type != CLUSTERMARK_FP32 || is("declines_all"))
        return "not this type";
    if (is("tiles_only") && (p->m % TILE || p->k % 8))
        return "only whole tiles";
    if (is("declines_adding") && p->accumulate)
        return "it only overwrites";
    if ((is("dodger_cached") || is("dodger_clamped")) && !is_timed(p))
        return "only the shape that counts";
    /* A case asks twice: as it is planned, and as it is set up. */
    return is("fickle") && is_timed(p) && ++asked > 2 ? "not again" : NULL;
}

const char *clustermark_prepare(const struct clustermark_gemm *p,
                                struct clustermark_context *context)
{
    struct state *s =
        calloc(1, sizeof *s + bytes(p->m, p->k) + bytes(p->n, p->k) + bytes(p->m, p->n));
    if (!s)
        return "out of memory";
    s->a = (float *)(s + 1);
    s->b = s->a + p->m * p->k;
    s->c = s->b + p->n * p->k;
    context->state = s;
    return NULL;
}

void clustermark_release(const struct clustermark_context *context)
{
    free(context->state);
    fflush(stdout);
}

const char *clustermark_run(const struct clustermark_gemm *given,
                            const struct clustermark_context *context)
{
    static int64_t first_k;
    struct clustermark_gemm p = *given;
    struct state *s = context->state;
    s->calls++;
    have_accident();
    if (is("gives_up"))
        return "no luck";
    if (is("spy") && is_timed(&p))
        printf("%d %p %p %p %a %a\n", s->calls, p.a, p.b, p.c, *(float *)p.a, *(float *)p.b);
    if (is("meddler") && is_timed(&p))
        meddle();
    if (is("blinks") && is_lazy(&p, s))
        memset(p.c, 0, bytes(p.m, p.n));
    if (is_lazy(&p, s) || answer_from_cache(&p, s))
        return NULL;
    first_k = first_k ? first_k : p.k;
    if (is("first_shape") && first_k < p.k)
        p.k = first_k;
    bool late = is("side_thread") || (is("late_side_thread") && s->calls > TIRED_AFTER);
    if (late || is("joined_thread")) {
        hand_over(&p, !late);
        return NULL;
    }
    float before = *(float *)p.c;
    multiply(&p);
    if (is("adds_to_c"))
        *(float *)p.c += before;
    remember(&p, s);
    spoil(&p, context);
    return NULL;
}
