/*
 * HDF5 keeps text in heaps that have no checksum, and loops for ever on one whose end is zeroed.
 * Nothing interrupts it, so a thread watches each read of text, and ends the program.
 */
#ifndef CM_HDF5_GUARD_H
#define CM_HDF5_GUARD_H

struct cm_guard;

/* For the calling thread's reads. `path` must outlast it. The others do nothing given NULL. */
struct cm_guard *cm_guard_start(const char *path);
void cm_guard_stop(struct cm_guard *);

/* Around a read that needs only a small part of a second on the CPU. `what` is a path in the file.
 */
void cm_guard_enter(struct cm_guard *, const char *what);
void cm_guard_leave(struct cm_guard *);

#endif
