/* What is odd in the recorded state of a GPU or of a node's ports. */
#ifndef CM_SYMPTOMS_H
#define CM_SYMPTOMS_H

#include "src/verdict/inquiry.h"

enum { CM_MERE_EVIDENCE = -1, CM_MOST_SYMPTOMS = 24 };

/* Start it zeroed. The texts last as long as the inquiry. */
struct cm_symptoms {
    int count;
    struct cm_symptom {
        int fault; /* an enum cm_fault, or CM_MERE_EVIDENCE */
        const char *text;
        const char *nic;  /* a port's */
        const char *unit; /* NULL where it has no figures */
        double figure, reference;
    } items[CM_MOST_SYMPTOMS];
};

void cm_find_norms(struct cm_inquiry *);
/* What is usual in nodes of that model, or NaN: "ranks", "pci_gpus", "nvml_gpus" and others. */
double cm_norm(const struct cm_inquiry *, const char *model, const char *name);
/* For so much of its launch's time that it is a fault. */
bool cm_is_throttled(const struct cm_seat *);
void cm_examine_gpu(struct cm_inquiry *, const struct cm_seat *, struct cm_symptoms *);
void cm_examine_ports(struct cm_inquiry *, const struct cm_presence *, struct cm_symptoms *);

#endif
