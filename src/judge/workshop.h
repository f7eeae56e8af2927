/* What a keeper has, and the steps of an order. Those that give an outcome give a new one. */
#ifndef CM_WORKSHOP_H
#define CM_WORKSHOP_H

#include "src/judge/child.h"
#include "src/judge/keeper.h"

struct cm_workshop {
    struct cm_terms terms;
    struct cm_trial_request request;
    struct cm_family family;
    bool compiler_works;

    /* Of the present order. */
    char *folder;
    struct cm_plugin_file file;
    int variant;
    char *library;      /* the file itself, or where it is compiled to */
    json_t *facts;      /* for its outcome, whatever that is */
    bool device_tested; /* and found well */
};

/* Gives the outcome if there is no library, and otherwise NULL. */
json_t *cm_compile_order(struct cm_workshop *);
json_t *cm_try_order(struct cm_workshop *);
/* Gives the outcome if the device fails in a process that no candidate has touched; else NULL. */
json_t *cm_blame_device(struct cm_workshop *);

#endif
