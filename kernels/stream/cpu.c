#include "kernels/stream/cpu.h"

static const char *const variants[] = {"cached stores", "streaming stores", NULL};

static void launch(struct cm_stream *stream, const struct cm_stream_loop *loop, int variant)
{
    struct cm_stream_call call = {*loop, variant == 1};
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_stream_cpu, stream->device->info.isa), &call,
                  sizeof call);
}

const struct cm_stream_impl cm_stream_simd = {
    {"simd", CM_CPU, .repeatable = true}, variants, launch};
