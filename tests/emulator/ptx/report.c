/* Says where a kernel went wrong. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/machine.h"

#include <stdarg.h>

enum { PROBLEM_BYTES = 256, MESSAGE_BYTES = 900 };

static struct token file_name(const struct ptx_module *module, int number)
{
    for (size_t i = 0; i < module->file_count; i++)
        if (module->files[i].number == number)
            return module->files[i].name;
    return (struct token){"(no -lineinfo)", 14};
}

static void describe(char *message, const struct warp *warp, const struct instruction *in,
                     unsigned lane, const char *problem)
{
    const struct block *block = warp->block;
    struct token file = file_name(block->kernel->module, in->file);
    snprintf(message, MESSAGE_BYTES,
             "%s\n    %.*s\n    at %.*s:%d, thread %u of block (%u,%u,%u)\n    in %.200s", problem,
             in->text.length < 160 ? in->text.length : 160, in->text.text, file.length, file.text,
             in->line, warp->index * LANES + lane, block->index[0], block->index[1],
             block->index[2], block->kernel->signature.name);
}

void warp_report(const struct warp *warp, const struct instruction *in, unsigned lane,
                 const char *problem)
{
    char message[MESSAGE_BYTES];
    describe(message, warp, in, lane, problem);
    node_report("%s", message);
}

void warp_fault(struct warp *warp, const struct instruction *in, unsigned lane,
                enum ptx_status status, const char *format, ...)
{
    char problem[PROBLEM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    warp_report(warp, in, lane, problem);
    warp->cluster->result.status = status;
    longjmp(warp->cluster->on_fault, 1);
}

void warp_abort(struct warp *warp, const struct instruction *in, unsigned lane, const char *format,
                ...)
{
    char problem[PROBLEM_BYTES], message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    describe(message, warp, in, lane, problem);
    node_fatal("%s", message);
}
