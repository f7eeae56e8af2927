/* What the stand-in libcudart exports for the other stand-ins. All of it is thread-safe. */
#ifndef EMULATOR_CUDART_HOOKS_H
#define EMULATOR_CUDART_HOOKS_H

#pragma GCC visibility push(default)

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

/* Work that runs in stream order.
 *
 * The callbacks run on any thread, one at a time, under the runtime's lock. They may call the
 * functions of this header and nothing else in libcudart. So never call libcudart while holding a
 * lock that a callback takes. */
struct emulator_work {
    const char *name; /* for messages; must outlive the work */

    /* Does what can be done without blocking and says whether the work is finished. It is called
     * until it says so. Work captured into a graph starts afresh at every launch of the graph, so
     * a step that returns true leaves `state` ready for another run. Runs never overlap. */
    bool (*step)(void *state);

    /* Called once, when no further run can come. May be NULL. */
    void (*release)(void *state);
    void *state;

    /* The device time of one run on a healthy GPU; the runtime applies the slow and throttle
     * faults. With 0 it is the wall time from the first step to the last. */
    double seconds;

    /* Other processes wait for this work, so it also runs, with what it depends on, when this
     * process is stuck on something else. */
    bool awaited_elsewhere;
};

/* Puts the work on the stream, or into the graph that the stream is capturing. It may start before
 * this returns. On an error the work has been released. */
cudaError_t emulator_submit(cudaStream_t stream, const struct emulator_work *work);

/* Between these two, a library call that returned "in progress" has yet to put its work on the
 * stream. Launching, copying, recording, waiting or querying there aborts and names `call`, which
 * must stay valid. emulator_submit is allowed. The pairs may nest. */
void emulator_begin_pending_call(cudaStream_t stream, const char *call);
void emulator_end_pending_call(cudaStream_t stream);

/* Device pointers fault when host code follows them. This returns the address at which the host
 * can reach `bytes` at `pointer`, or NULL unless they lie in one live allocation that `gpu` can
 * use: its own memory, or pinned host memory. A step looks its buffers up again, since they may
 * have been freed since the submission. */
void *emulator_memory(int gpu, const void *pointer, size_t bytes);

/* The physical GPU that is current in this thread, or -1 if there is none. */
int emulator_current_gpu(void);

/* The same, but -1 until this thread has made a call that gives it a context. */
int emulator_context_gpu(void);

/* The physical GPU of a stream, or -1 if the handle is not a live stream. */
int emulator_stream_gpu(cudaStream_t stream);

/* If `gpu` has the bitflip fault, flips the highest clear bit below the sign in the middle
 * element's last byte, so that a second flip does not undo it. `output` is an address from
 * emulator_memory. */
void emulator_apply_bitflip(int gpu, void *output, size_t count, size_t element_bytes);

/* For the step of a kernel, as it ends: a GPU with the `lost` fault fails after so many. */
void emulator_count_launch(int gpu);

/* The wall time so far during which this process had unfinished work on `gpu`. It does not wait
 * for the runtime's lock, so a sampling thread can call it while a kernel runs. */
double emulator_busy_seconds(int gpu);

#pragma GCC visibility pop

#endif
