/*
 * Stored results and criteria give findings. Nothing here uses MPI, measures anything or reads a
 * clock. docs/verdict.md has the rules.
 */
#ifndef CM_VERDICT_H
#define CM_VERDICT_H

#include "src/results/store.h"
#include "src/support/words.h"

#include <jansson.h>

/* What the results are held against. */
struct cm_criteria;
/*
 * `name` is a file, the name of an installed one, or NULL for the defaults. `expect` is a Slurm
 * host list, or NULL. Gives NULL and the cause for bad input.
 */
struct cm_criteria *cm_criteria_load(const char *name, const char *expect, struct cm_error *);
void cm_criteria_free(struct cm_criteria *);
/* Beyond the models' ranges. */
bool cm_criteria_have_floors(const struct cm_criteria *);

/* What is known of a cluster, from any number of runs. */
struct cm_evidence;
struct cm_evidence *cm_evidence_new(void);
/*
 * Adds a file, or the parts of an unfinished run of that name. With `finished`, the caller is the
 * job that writes them and has run all that it meant to, so they count as a whole run.
 */
bool cm_evidence_read(struct cm_evidence *, const char *path, bool finished, struct cm_error *);
void cm_evidence_free(struct cm_evidence *);
/* Of floors that nothing can match. The plan's observations have no figures: see src/check. */
void cm_criteria_warn_unplanned(const struct cm_criteria *, const struct cm_evidence *plan);
/* As cm_add_runs; but of a folder's files, those that hold only a verdict are passed over. */
bool cm_add_measured_runs(struct cm_words *runs, const char *path, struct cm_error *);

/*
 * A case to measure again, with the same parameters, and to store with `retest_of` = `case_index`.
 * Ranks are those of the run's last launch.
 */
struct cm_retest {
    int case_index; /* never itself a retest */
    int count;      /* of the pairs to measure; 0 for a case that is not in pairs, and runs whole */
    struct cm_retest_pair {
        int round, source, destination; /* rounds ascend from 0; no rank is twice in one */
    } * pairs;
};

enum cm_result { CM_PASS, CM_FAIL, CM_INCOMPLETE };
extern const char *const cm_result_names[];

/* The note of a test all of whose results are so. */
#define CM_STALE_NOTE "it was measured before a repair, and has not run on those nodes since"

struct cm_judgement {
    enum cm_result result;
    struct cm_rows findings; /* of cm_finding_table, the gravest first */
    char *exclude;           /* a Slurm host list; it may be empty */
    struct cm_rows tests;    /* of cm_judged_table: what was judged, and what was left out */
    int hosts, devices;
    /*
     * What a live check should measure next, after which it judges again. Their number for a case
     * is bounded, so that loop ends. There are none where several runs are judged.
     */
    struct cm_retest *retests;
    int retest_count;
};

/* End with cm_judgement_free. */
void cm_judge(const struct cm_evidence *, const struct cm_criteria *, struct cm_judgement *);
void cm_judgement_free(struct cm_judgement *);
/* As it is stored and printed. This owns nothing. */
struct cm_findings cm_judgement_view(const struct cm_judgement *);
/* 0, 1 or 3. */
enum cm_exit cm_judgement_status(const struct cm_judgement *);

/*
 * Commits the findings as a part of a run. Joining the parts puts them into the file, unless a
 * launch or a case has been committed since.
 */
bool cm_judgement_store(const struct cm_judgement *, struct cm_store *, struct cm_error *);

#endif
