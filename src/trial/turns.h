/* Timing a candidate and the default implementation in turn, with new inputs for every call. */
#ifndef CM_TRIAL_TURNS_H
#define CM_TRIAL_TURNS_H

#include "src/trial/subject.h"

/* A sample has at most so many calls, each with a slot of its own. */
enum { CM_LONGEST_TURN = 16 };

/*
 * For open subjects, of which the second may be NULL. Gives each its measurement's samples. False
 * if the trial has ended.
 */
bool cm_time_in_turn(struct cm_subject *candidate, struct cm_subject *baseline);

#endif
