/* The CPU back end's streams and events: entries of struct cm_device_ops. */
#ifndef CM_CPU_STREAM_H
#define CM_CPU_STREAM_H

#include <clustermark/device.h>

void cm_cpu_create_stream(struct cm_stream *, bool urgent);
void cm_cpu_destroy_stream(struct cm_stream *);
void cm_cpu_hold(struct cm_stream *, bool held);
/* Blocks until the stream has done all its work. */
void cm_cpu_drain(struct cm_stream *);

void cm_cpu_create_event(struct cm_event *, bool timed);
void cm_cpu_destroy_event(struct cm_event *);
void cm_cpu_record(struct cm_stream *, struct cm_event *);
void cm_cpu_stream_wait(struct cm_stream *, struct cm_event *);
double cm_cpu_host_wait(struct cm_event *, double timeout_s);
double cm_cpu_elapsed(struct cm_event *from, struct cm_event *to);

#endif
