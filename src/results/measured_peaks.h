/* A device's limits from a file that a user names: a table of devices, or earlier results. */
#ifndef CM_MEASURED_PEAKS_H
#define CM_MEASURED_PEAKS_H

#include "src/device/peaks.h"

/* Replaces `peaks` if the file has the device. Results that do not have it are an error. */
void cm_peaks_load(const char *path, const struct cm_device_info *, struct cm_peaks *peaks,
                   struct cm_error *);
/* What can be told of the file where the device is not known yet. */
void cm_peaks_check(const char *path, struct cm_error *);

#endif
