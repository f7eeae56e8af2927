#ifndef CM_LARGEST_H
#define CM_LARGEST_H

#include "src/case/instance.h"

/*
 * cm_instance_plan, for those who plan one rank in place of all. In a pipeline the last stage is
 * planned too: the memory is then the larger, and what stops that stage stops the case.
 */
void cm_instance_plan_largest(struct cm_instance *, const struct cm_spec *,
                              const struct cm_device_info *, int rank, int ranks);

#endif
