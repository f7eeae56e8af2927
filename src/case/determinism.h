/* Whether runs on the same inputs gave the same bits. It is reported, and never judged. */
#ifndef CM_DETERMINISM_H
#define CM_DETERMINISM_H

#include "src/case/instance.h"

/* After the case's checksums are opened. Where those already tell, this watches nothing. */
void cm_determinism_open(struct cm_instance *);
/* Blocks. Notes the outputs of the last iteration, which must have had the first one's inputs. */
void cm_determinism_observe(struct cm_instance *);
/* What this rank has seen. */
enum cm_sameness cm_determinism_found(const struct cm_instance *);
/* Sets `metrics.deterministic` from `instance->sameness` and the status. */
void cm_determinism_describe(struct cm_instance *);

#endif
