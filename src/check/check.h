/* The live half of `check`: its plan, its retests and its ending. src/verdict/ does the judging. */
#ifndef CM_CHECK_H
#define CM_CHECK_H

#include "src/cli/cases.h"
#include "src/verdict/verdict.h"

/* The context of the run. End with cm_check_free. */
struct cm_check {
    int level;                                  /* 0: a suite of the user's own */
    const char *criteria_name, *expect, *junit; /* NULL if not given */
    struct cm_criteria *criteria;               /* the leader's */
    json_t *left_out;                           /* a list of {test, reason} */
    double began_s;
};
void cm_check_free(struct cm_check *);

/* What decides whether a test applies. */
struct cm_hardware {
    struct cm_device_info device;
    int nodes, ranks;
};

/*
 * Makes the plan from the loaded request: without the tests that do not apply, which are added to
 * `left_out`, and with each soak in slices. Where there is a soak, --seconds is its length.
 */
bool cm_check_plan(struct cm_run *, const struct cm_hardware *, json_t *left_out,
                   struct cm_error *);

/* Warns of each floor that no case of the plan can match. */
void cm_check_try_floors(const struct cm_criteria *, const struct cm_plan *,
                         const struct cm_hardware *);

extern const struct cm_examiner cm_check_examiner;

/* Collective. Measures again what the leader's judgement asks for. False if that was cut short. */
bool cm_check_retest(struct cm_course *, const struct cm_judgement *, struct cm_error *);

/* Until this is called with NULL, a rank that has to end the job first prints what is known. */
void cm_check_set_epilogue(const struct cm_run *);

#endif
