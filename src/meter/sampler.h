/* A sleeping thread that reads some meters at a steady rate. */
#ifndef CM_SAMPLER_H
#define CM_SAMPLER_H

#include "src/meter/trace.h"

#define CM_SAMPLER_PERIOD_S 0.05

struct cm_sampler;

/* The meters stay the caller's, and must outlast it. With none, no thread starts. */
struct cm_sampler *cm_sampler_start(struct cm_meter *const *meters, int count);
/* Hands over a trace for each meter, of the readings since the last call. The caller frees them. */
void cm_sampler_take(struct cm_sampler *, struct cm_trace *traces);
/* One meter's mean power between two times since then, or NaN. The readings stay. */
double cm_sampler_power(struct cm_sampler *, int meter, double start_s, double end_s);
void cm_sampler_stop(struct cm_sampler *);

#endif
