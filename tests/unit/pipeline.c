/* Properties of every pipeline schedule, shown on what the executor in fact enqueues. */
#include "tests/unit/unit.h"

#include "tests/unit/pipeline_simulator.h"

#include <stdio.h>

enum { KINDS = CM_BREADTH_FIRST + 1, MODES = 4 * HABITS };

static struct recording recordings[MOST_STAGES];

/* Whole numbers, so that sums of them are exact. */
struct costs {
    double forward, backward;
    int slow_stage, slowdown;
    uint64_t seed; /* unless 0, each task takes a random time instead */
};

static double cost(const void *context, int stage, struct cm_turn turn)
{
    const struct costs *c = context;
    uint64_t task = ((turn.microbatch * 64 + stage) * 16 + turn.chunk) * 2 + turn.backward;
    if (c->seed)
        return (double)(1 << cm_hash(c->seed, task) % 8);
    double time = turn.backward ? c->backward : c->forward;
    return c->slowdown && stage == c->slow_stage ? c->slowdown * time : time;
}

static struct mode nth_mode(int i)
{
    return (struct mode){i & 1, i >> 1 & 1, i >> 2};
}

/* Only stage 1 is spoilt. */
static bool record_all(const struct cm_pipeline_shape *shape, struct mode mode, sabotage *spoil)
{
    bool planned = true;
    free_host_memory();
    for (int stage = 0; stage < shape->stages; stage++)
        planned &= record(&recordings[stage], shape, stage, mode, stage == 1 ? spoil : NULL);
    return planned;
}

static struct outcome play(const struct cm_pipeline_shape *shape, struct costs costs,
                           double transfer)
{
    return simulate(recordings, shape, (struct timing){cost, &costs, transfer});
}

static double total(const struct outcome *outcome, enum cm_occupation occupation)
{
    double sum = 0;
    for (int stage = 0; stage < MOST_STAGES; stage++)
        sum += outcome->spent[stage][occupation];
    return sum;
}

#define HOLDS(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s: %s, %d stages, %d microbatches, %d chunks, overlap %d, traced %d, "      \
                     "habit %d",                                                                   \
                     #condition, cm_schedule_names[shape->kind], shape->stages,                    \
                     shape->microbatches, shape->chunks, mode.overlap, mode.traced, mode.habit);   \
    } while (0)

static void check_even_tasks(const struct cm_pipeline_shape *shape, struct mode mode,
                             struct costs costs)
{
    int p = shape->stages, turns = shape->chunks * shape->microbatches;
    double pair = costs.forward + costs.backward;
    struct outcome outcome = play(shape, costs, 0);
    HOLDS(outcome.verdict == SOUND);
    HOLDS(outcome.end == (turns + p - 1) * pair);
    for (int stage = 0; stage < p && mode.traced; stage++) {
        const double *spent = outcome.spent[stage];
        HOLDS(spent[CM_COMPUTING] == turns * pair && spent[CM_EXPOSED] == 0);
        HOLDS(fabs(spent[CM_BUBBLE] / spent[CM_COMPUTING] - cm_bubble_formula(shape)) < 1e-12);
    }
}

static void check_uneven_tasks(const struct cm_pipeline_shape *shape, struct mode mode,
                               struct costs costs)
{
    struct outcome outcome = play(shape, costs, mode.traced ? 0 : 3);
    HOLDS(outcome.verdict == SOUND);
    if (!mode.traced)
        return;
    HOLDS(total(&outcome, CM_EXPOSED) == 0); /* No wait for a stage is blamed on a link. */
    if (mode.habit == QUIET)
        HOLDS(total(&outcome, CM_BUBBLE) / total(&outcome, CM_COMPUTING) ==
              cm_forecast_bubble(NULL, shape, mode.overlap, cost, &costs));
}

static void check(const struct cm_pipeline_shape *shape)
{
    static const struct costs ratios[] = {{1, 2}, {1, 1}, {5, 2}};
    static uint64_t seed;
    bool loops = shape->kind == CM_INTERLEAVED || shape->kind == CM_BREADTH_FIRST;
    bool possible = shape->chunks == 1 || (loops && shape->microbatches >= shape->stages);
    for (int i = 0; i < MODES; i++) {
        struct mode mode = nth_mode(i);
        HOLDS(record_all(shape, mode, NULL) == possible);
        if (!possible)
            return;
        for (size_t ratio = 0; ratio < sizeof ratios / sizeof *ratios; ratio++)
            check_even_tasks(shape, mode, ratios[ratio]);
        check_uneven_tasks(shape, mode, (struct costs){.seed = ++seed});
    }
}

TEST(every_small_pipeline_is_sound_and_has_the_bubble_of_the_formula)
{
    for (int kind = 0; kind < KINDS; kind++)
        for (int stages = 1; stages <= 8; stages++)
            for (int microbatches = 1; microbatches <= 2 * stages + 3; microbatches++)
                for (int chunks = 1; chunks <= 4; chunks++)
                    check(&(struct cm_pipeline_shape){kind, stages, microbatches, chunks});
}

TEST(so_are_some_large_ones)
{
    static const struct cm_pipeline_shape shapes[] = {
        {CM_GPIPE, 32, 45, 1},      {CM_1F1B, 31, 100, 1},         {CM_INTERLEAVED, 16, 75, 3},
        {CM_INTERLEAVED, 5, 23, 8}, {CM_BREADTH_FIRST, 17, 40, 5},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        check(&shapes[i]);
}

/* As "F0 B1'": a letter for the direction, the microbatch, and a prime for the second chunk. */
static void assert_order(struct cm_pipeline_shape shape, int stage, const char *expected)
{
    char text[256], *end = text;
    assert_true(record_all(&shape, nth_mode(0), NULL));
    const struct cm_stage_schedule *s = &recordings[stage].executor.schedule;
    for (const struct cm_task *t = s->tasks; t < s->tasks + s->task_count; t++)
        end += sprintf(end, " %c%d%s", t->backward ? 'B' : 'F', t->microbatch, t->chunk ? "'" : "");
    assert_string_equal(text + 1, expected);
}

TEST(each_schedule_has_its_published_order)
{
    assert_order((struct cm_pipeline_shape){CM_GPIPE, 3, 3, 1}, 2, "F0 F1 F2 B0 B1 B2");
    assert_order((struct cm_pipeline_shape){CM_1F1B, 3, 4, 1}, 0, "F0 F1 F2 B0 F3 B1 B2 B3");
    assert_order((struct cm_pipeline_shape){CM_1F1B, 3, 4, 1}, 2, "F0 B0 F1 B1 F2 B2 F3 B3");
    assert_order((struct cm_pipeline_shape){CM_INTERLEAVED, 2, 4, 2}, 0,
                 "F0 F1 F0' F1' F2 B0' F3 B1' F2' B0 F3' B1 B2' B3' B2 B3");
    assert_order((struct cm_pipeline_shape){CM_BREADTH_FIRST, 2, 3, 2}, 1,
                 "F0 F1 F2 F0' F1' F2' B0' B1' B2' B0 B1 B2");
}

TEST(a_stage_holds_as_many_microbatches_as_published)
{
    enum { P = 4, M = 16, V = 3 };
    for (int kind = 0; kind < KINDS; kind++) {
        struct cm_pipeline_shape shape = {kind, P, M, kind >= CM_INTERLEAVED ? V : 1};
        assert_true(record_all(&shape, nth_mode(0), NULL));
        for (int stage = 0; stage < P; stage++) {
            int slots[] = {M, P - stage, (V - 1) * P + 2 * (P - 1 - stage) + 1, V * M};
            const struct cm_stage_schedule *s = &recordings[stage].executor.schedule;
            assert_int_equal(s->slots, slots[kind]);
            assert_in_range(s->boundaries, 1, s->slots + 4);
        }
    }
}

TEST(a_slow_link_is_exposed_and_a_slow_stage_is_the_others_bubble)
{
    for (int i = 0; i < KINDS * 2 * HABITS; i++) {
        int kind = i % KINDS;
        struct cm_pipeline_shape pipeline = {kind, 6, 12, kind >= CM_INTERLEAVED ? 2 : 1};
        const struct cm_pipeline_shape *shape = &pipeline;
        struct mode mode = {i / KINDS % 2, true, i / KINDS / 2};
        HOLDS(record_all(shape, mode, NULL));
        struct outcome even = play(shape, (struct costs){1, 2}, 0);
        struct outcome link = play(shape, (struct costs){1, 2}, 8);
        struct outcome straggler = play(shape, (struct costs){1, 2, 3, 4}, 0);
        for (int stage = 0; stage < shape->stages; stage++) {
            double more = straggler.spent[stage][CM_BUBBLE] - even.spent[stage][CM_BUBBLE];
            HOLDS(link.spent[stage][CM_EXPOSED] >= 8 * shape->microbatches);
            HOLDS(straggler.spent[stage][CM_EXPOSED] == 0);
            HOLDS(stage == 3 ? more <= 0 : more > 2 * even.spent[stage][CM_COMPUTING]);
        }
    }
}

TEST(overlap_hides_the_transfers_of_interleaved_between_its_first_tasks_and_its_last)
{
    double loss[2][2];
    for (int i = 0; i < 4; i++) {
        struct cm_pipeline_shape shape = {CM_INTERLEAVED, 4, i / 2 ? 32 : 16, 2};
        assert_true(record_all(&shape, (struct mode){i % 2, false, QUIET}, NULL));
        loss[i % 2][i / 2] =
            play(&shape, (struct costs){4, 8}, 1).end - play(&shape, (struct costs){4, 8}, 0).end;
    }
    assert_true(loss[true][1] == loss[true][0]);
    assert_true(loss[false][1] == loss[false][0] + 2 * 2 * 16);
}

/* ---- Planted mistakes ---- */

/* Parts the first group of two. */
static void send_first(struct cm_stage_schedule *s)
{
    struct cm_handover *h = s->handovers;
    while (h->to == CM_NONE || h->from == CM_NONE)
        h++;
    memmove(h + 1, h, (s->handovers + s->handover_count++ - h) * sizeof *h);
    h[0].from = h[0].received = h[1].to = h[1].sent = CM_NONE;
}

static void swap_handovers(struct cm_stage_schedule *s)
{
    struct cm_handover *h = &s->handovers[s->handover_count / 2], first = h[0];
    h[0] = h[1];
    h[1] = first;
    h[1].tasks_before = h[0].tasks_before;
}

static void swap_tasks(struct cm_stage_schedule *s)
{
    struct cm_task first = s->tasks[0];
    s->tasks[0] = s->tasks[1];
    s->tasks[1] = first;
}

static void wait_for_nothing(struct cm_stage_schedule *s)
{
    for (int i = 0; i < s->task_count; i++)
        s->tasks[i].needs_latest = false;
}

static void receive_into_a_kept_input(struct cm_stage_schedule *s)
{
    int buffer = s->tasks[1].in;
    for (int i = 0; i < s->handover_count; i++)
        if (s->handovers[i].tasks_before == 1 && s->handovers[i].received == buffer)
            s->handovers[i].received = s->tasks[1].in = s->tasks[0].in;
}

/* The send starts before the task does, so only an unlucky run would show it. */
static void overwrite_what_is_being_sent(struct cm_stage_schedule *s)
{
    const struct cm_handover *h = s->handovers;
    while (h->to == CM_NONE || s->tasks[h->tasks_before].needs_latest)
        h++;
    s->tasks[h->tasks_before].out = h->sent;
}

static void share_a_slot(struct cm_stage_schedule *s)
{
    s->tasks[1].slot = s->tasks[0].slot;
}

static void add_a_slot(struct cm_stage_schedule *s)
{
    s->slots++;
}

static enum verdict verdict_on(enum cm_schedule_kind kind, bool overlap, sabotage *spoil)
{
    struct cm_pipeline_shape shape = {kind, 4, 8, kind >= CM_INTERLEAVED ? 2 : 1};
    assert_true(record_all(&shape, (struct mode){overlap}, spoil));
    return play(&shape, (struct costs){1, 2}, 0).verdict;
}

/* Both neighbours send and only then receive, as a first try at 1F1B does. */
TEST(the_simulator_sees_a_deadlock_that_buffered_sends_would_hide)
{
    struct cm_pipeline_shape shape = {CM_1F1B, 2, 4, 1};
    free_host_memory();
    for (int stage = 0; stage < 2; stage++)
        assert_true(record(&recordings[stage], &shape, stage, nth_mode(0), send_first));
    assert_int_equal(play(&shape, (struct costs){1, 2}, 0).verdict, DEADLOCK);
}

TEST(the_simulator_sees_planted_mistakes)
{
    assert_int_equal(verdict_on(CM_1F1B, false, swap_handovers), WRONG_DATA);
    for (int kind = 0; kind < KINDS; kind++) {
        assert_int_equal(verdict_on(kind, true, NULL), SOUND);
        assert_int_equal(verdict_on(kind, true, swap_tasks), WRONG_TASKS);
        assert_int_not_equal(verdict_on(kind, true, wait_for_nothing), SOUND);
        assert_int_equal(verdict_on(kind, false, receive_into_a_kept_input), WRONG_DATA);
        assert_int_equal(verdict_on(kind, true, share_a_slot), WRONG_SLOT);
        assert_int_equal(verdict_on(kind, true, add_a_slot), SPARE_SLOTS);
    }
    assert_int_equal(verdict_on(CM_INTERLEAVED, true, overwrite_what_is_being_sent), RACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_pipeline_is_sound_and_has_the_bubble_of_the_formula),
        cmocka_unit_test(so_are_some_large_ones),
        cmocka_unit_test(each_schedule_has_its_published_order),
        cmocka_unit_test(a_stage_holds_as_many_microbatches_as_published),
        cmocka_unit_test(a_slow_link_is_exposed_and_a_slow_stage_is_the_others_bubble),
        cmocka_unit_test(
            overlap_hides_the_transfers_of_interleaved_between_its_first_tasks_and_its_last),
        cmocka_unit_test(the_simulator_sees_a_deadlock_that_buffered_sends_would_hide),
        cmocka_unit_test(the_simulator_sees_planted_mistakes),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free_host_memory();
    return failures;
}
