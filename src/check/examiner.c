/* A check's course: the plan, then judging and retesting in turn, and the verdict. */
#include "config.h"

#include "src/check/check.h"

#include "src/cli/findings.h"
#include "src/cluster/ending.h"
#include "src/cluster/roll.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The judge asks for no more than this; the bound is kept here too, for the job's time. */
enum { MOST_WAVES = 4, MOST_ABSENT_SAID = 8 };
/*
 * By level: no wave but the first begins later. Slurm kills a health check after 60 s, and level 2
 * has five minutes; docs/check.md reckons how long a wave can take.
 */
static const double last_wave_s[] = {INFINITY, 25, 210, INFINITY};

void cm_check_free(struct cm_check *check)
{
    if (check->criteria)
        cm_criteria_free(check->criteria);
    json_decref(check->left_out);
}

static void say_absent(const struct cm_absence *absence, int backend)
{
    const struct cm_absent_row *rows = absence->rows.data;
    for (size_t i = 0; i < absence->rows.count && i < MOST_ABSENT_SAID; i++)
        cm_say("task %" PRId64 " on %s has no working GPU: %s", rows[i].task, rows[i].host,
               rows[i].reason);
    if (absence->total && backend != CM_CUDA)
        cm_say("the job has GPUs, but none can be used. To test the CPUs, say --backend cpu");
    if (absence->rows.count && !absence->total)
        cm_say("going on without %zu task%s; the other ranks are numbered anew",
               absence->rows.count, absence->rows.count == 1 ? "" : "s");
}

/* One rank drives one GPU, so a launch with too few would otherwise pass a node on a part of it. */
static void list_idle_gpus(const struct cm_run *run, const struct cm_placement *placement)
{
    const struct cm_check *check = run->context;
    bool idle = placement->node_gpus > placement->share.node_ranks;
    char *text = cm_format("%d of the %d GPUs", placement->node_gpus - placement->share.node_ranks,
                           placement->node_gpus);
    struct cm_roll roll;
    if (cm_roll_call(&placement->world, idle ? text : NULL, &roll) && roll.text) {
        char *test = cm_format("%s on %s", roll.text, roll.hosts);
        cm_repair_utf8(test);
        cm_say("warning: %s have no rank and are not tested; start one rank for each GPU", test);
        json_array_append_new(check->left_out, json_pack("{s:s, s:s}", "test", test, "reason",
                                                         "no rank was started for them"));
        free(test);
    }
    cm_roll_free(&roll);
    free(text);
}

static bool plan(struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    struct cm_check *check = run->context;
    runner->isolates_faults = true;
    list_idle_gpus(run, runner->placement);
    if (runner->team->rank == 0) {
        say_absent(&run->absence, run->backend);
        check->criteria = cm_criteria_load(check->criteria_name, check->expect, error);
    }
    struct cm_hardware hardware = {runner->placement->device.info, runner->nodes,
                                   runner->team->ranks};
    return cm_team_agree(runner->team, error) &&
           (run->absence.total || cm_check_plan(run, &hardware, check->left_out, error));
}

static void record(const void *context, struct cm_part_writer *part)
{
    const struct cm_run *run = context;
    const struct cm_check *check = run->context;
    const struct cm_rows *absent = &run->absence.rows;
    cm_file_put_integer(part->file, part->group, "check_level", check->level);
    cm_file_put_text(part->file, part->group, "expect", check->expect);
    cm_part_put_json(part, "left_out", json_incref(check->left_out));
    cm_file_append(part->file, cm_part_path(part, "absent"), &cm_absent_table, absent->data,
                   absent->count);
}

/* The leader's. It judges what is on the disk, as --from would. */
static bool judge(const struct cm_course *course, bool finished, struct cm_judgement *judgement,
                  struct cm_error *error)
{
    const struct cm_check *check = course->run->context;
    cm_watch_safe_phase("the judging");
    struct cm_evidence *evidence = cm_evidence_new();
    bool ok = cm_evidence_read(evidence, course->store->path, finished, error);
    if (ok)
        cm_judge(evidence, check->criteria, judgement);
    cm_evidence_free(evidence);
    return ok;
}

static bool wants_wave(const struct cm_course *course, const struct cm_judgement *judgement,
                       int wave)
{
    const struct cm_check *check = course->run->context;
    bool late = wave > 0 && cm_now() - check->began_s > last_wave_s[check->level];
    if (late && judgement->retest_count)
        cm_say("level %d has no time for more retests, so the verdict rests on those made",
               check->level);
    return judgement->retest_count && !course->complete && wave < MOST_WAVES && !late;
}

/* Whether it came to its end. If so, the leader has the last judgement. */
static bool judge_and_retest(struct cm_course *course, struct cm_judgement *judgement,
                             struct cm_error *error)
{
    const struct cm_team *world = course->runner->team;
    for (int wave = 0;; wave++) {
        bool judged = world->rank == 0 && judge(course, true, judgement, error);
        if (!cm_team_agree(world, error))
            return false;
        if (cm_team_first(world, judged && wants_wave(course, judgement, wave)) < 0)
            return true;
        bool ok = cm_check_retest(course, judgement, error);
        if (judged)
            cm_judgement_free(judgement);
        if (!ok)
            return false;
    }
}

/* Open MPI 5 can move a line of JSON or CSV into standard error, if that is written after it. */
static void print(const struct cm_judgement *judgement, const struct cm_rows *warnings,
                  enum cm_output_format format)
{
    if (format != CM_TABLE_FORMAT)
        cm_print_loud_warnings(warnings, format);
    cm_print_judgement(judgement, format);
    if (format == CM_TABLE_FORMAT)
        cm_print_loud_warnings(warnings, format);
}

/* The leader's. Results that could not be kept are no pass. */
static int conclude(struct cm_course *course, bool finished, struct cm_judgement *judgement,
                    struct cm_error *error)
{
    const struct cm_run *run = course->run;
    const struct cm_check *check = run->context;
    struct cm_error problem = {0};
    bool judged = finished || judge(course, false, judgement, &problem);
    cm_watch_safe_phase("the writing of the results");
    if (judged && !course->complete && !cm_error_is_set(error))
        cm_judgement_store(judgement, course->store, error);
    cm_course_close(course, finished, error);

    int status = CM_EXIT_INCOMPLETE;
    if (judged) {
        if (cm_error_is_set(error) && judgement->result == CM_PASS)
            judgement->result = CM_INCOMPLETE;
        status = cm_judgement_status(judgement);
        if (check->junit && !cm_write_junit(judgement, check->junit, &problem) && !status)
            status = CM_EXIT_INCOMPLETE;
    }
    if (cm_error_is_set(&problem))
        cm_say("%s", problem.text);
    if (judged) {
        print(judgement, &course->done.warnings, run->format);
        cm_judgement_free(judgement);
    }
    return status;
}

static int conduct(struct cm_course *course)
{
    const struct cm_team *world = course->runner->team;
    struct cm_error error = {0};
    struct cm_judgement judgement = {0};
    bool finished =
        cm_course_follow(course, &error) && judge_and_retest(course, &judgement, &error);
    cm_watch_safe_phase("the writing of the results");
    int status = world->rank == 0 ? conclude(course, finished, &judgement, &error) : CM_EXIT_OK;
    fflush(stdout);
    cm_team_broadcast(world, &status, sizeof status, 0);
    /* Closing down may yet fail on a bad GPU, and must not hide the verdict. */
    cm_check_set_epilogue(NULL);
    if (status == CM_EXIT_WRONG)
        cm_ending_note_wrong();
    return status;
}

const struct cm_examiner cm_check_examiner = {plan, record, conduct};
