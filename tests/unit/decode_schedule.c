/* Schedules for as many workers as real GPUs have, which no emulated one does. */
#include "tests/unit/unit.h"

#include "kernels/decode_attention/schedule.h"
#include "tests/unit/random.h"

#include <stdlib.h>

struct made {
    struct cm_decode_layout layout;
    struct cm_decode_packing packing;
    int32_t *lengths, *words;
    const struct cm_decode_piece *pieces;
    const struct cm_decode_merge *merges;
};

static int draw(int count)
{
    static uint64_t state = 1;
    return below(&state, count);
}

/* Each request has from `least` to `most` keys of its own. */
static struct made make(struct cm_decode p, int workers, int free_rows, int least, int most)
{
    struct cm_decode_impl impl = cm_decode_simd;
    struct made m = {.lengths = calloc(p.batch, sizeof *m.lengths)};
    impl.free_rows = free_rows;
    p.dtype = CM_FP32;
    p.head_dim = 64;
    p.page_size = p.pages = p.table_width = 1;
    assert_true(cm_decode_lay_out(&m.layout, &impl, &p, &(struct cm_device_info){.units = workers},
                                  &(struct cm_error){0}));
    for (int i = 0; i < p.batch; i++)
        m.lengths[i] = (int32_t)p.prefix + least + draw(most - least + 1);
    m.words = calloc(m.layout.schedule_words, sizeof *m.words);
    m.packing = cm_decode_schedule(&m.layout, m.lengths, m.words);
    m.pieces = (const struct cm_decode_piece *)(m.words + cm_decode_pieces_at(workers));
    m.merges = (const struct cm_decode_merge *)(m.words + m.layout.merges_at);
    return m;
}

static void discard(struct made *m)
{
    free(m->lengths);
    free(m->words);
}

struct span {
    int query, first_key, end_key;
};

/* Runs the schedule on ranges of keys: each query must get all its keys, once and in order. */
static void check_coverage(const struct made *m)
{
    const struct cm_decode *p = &m->layout.problem;
    int heads = (int)p->heads, group = (int)(p->heads / p->kv_heads);
    int *reached = calloc(p->batch * heads, sizeof *reached);
    struct span *partials = calloc(m->layout.partial_rows, sizeof *partials);
    for (const struct cm_decode_piece *x = m->pieces; x < m->pieces + m->packing.pieces; x++) {
        assert_in_range(x->rows, 1, CM_DECODE_MOST_ROWS);
        assert_true(x->first_key < x->end_key);
        assert_true(x->partial < 0 ? x->first_key == 0
                                   : x->partial + x->rows <= m->layout.partial_rows);
        for (int row = 0; row < x->rows; row++) {
            int query = cm_decode_query(heads, group, x->kv_head, x->first_row + row);
            int *end = x->partial < 0 ? &reached[query] : &partials[x->partial + row].end_key;
            assert_int_equal(*end, 0);
            *end = x->end_key;
            if (x->partial >= 0)
                partials[x->partial + row] = (struct span){query, x->first_key, x->end_key};
        }
    }
    for (int i = 0; i < m->words[CM_DECODE_MERGE_COUNT]; i++) {
        const struct cm_decode_merge *merge = &m->merges[i];
        for (int j = 0; j < merge->prefix.count + merge->own.count; j++) {
            struct span part = partials[cm_decode_partial(merge, j)];
            assert_int_equal(part.query, merge->query);
            assert_int_equal(part.first_key, reached[part.query]);
            reached[part.query] = part.end_key;
        }
    }
    for (int query = 0; query < p->batch * heads; query++)
        assert_int_equal(reached[query], m->lengths[query / heads]);
    free(reached);
    free(partials);
}

static void check_bounds(const struct made *m)
{
    const int32_t *starts = m->words + CM_DECODE_STARTS;
    assert_int_equal(starts[0], 0);
    for (int worker = 0; worker < m->layout.workers; worker++)
        assert_true(starts[worker] <= starts[worker + 1]);
    assert_int_equal(starts[m->layout.workers], m->packing.pieces);
    assert_true((const void *)(m->pieces + m->packing.pieces) <= (const void *)m->merges);
    assert_true((const int32_t *)(m->merges + m->words[CM_DECODE_MERGE_COUNT]) <=
                m->words + m->layout.schedule_words);
}

TEST(every_query_meets_each_of_its_keys_once)
{
    static const int workers[] = {1, 2, 7, 216, 264, 296}, groups[] = {1, 3, 4, 16, 17, 65, 130};
    for (int trial = 0; trial < 2000; trial++) {
        struct cm_decode p = {.batch = 1 + draw(1 << draw(7)), .kv_heads = 1 + draw(4)};
        p.heads = p.kv_heads * groups[draw(7)];
        p.prefix = draw(2) ? 1 + draw(1 << draw(16)) : 0;
        struct made m = make(p, workers[draw(6)], draw(2) ? 8 : 64, 1, 1 << draw(18));
        check_bounds(&m);
        check_coverage(&m);
        discard(&m);
    }
}

TEST(an_h100_is_evenly_loaded_whatever_the_lengths)
{
    enum { WORKERS = 264 };
    for (int batch = 8; batch <= 256; batch *= 2) {
        struct cm_decode p = {.batch = batch, .heads = 32, .kv_heads = 8};
        struct made m = make(p, WORKERS, 64, 1000, 16000);
        const int32_t *starts = m.words + CM_DECODE_STARTS;
        double total = 0, largest = 0;
        for (int worker = 0; worker < WORKERS; worker++) {
            double keys = 0;
            for (int i = starts[worker]; i < starts[worker + 1]; i++)
                keys += m.pieces[i].end_key - m.pieces[i].first_key;
            total += keys;
            largest = keys > largest ? keys : largest;
        }
        assert_true(m.packing.balance == total / WORKERS / largest);
        assert_true(m.packing.balance > 0.98);
        discard(&m);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_meets_each_of_its_keys_once),
        cmocka_unit_test(an_h100_is_evenly_loaded_whatever_the_lengths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
