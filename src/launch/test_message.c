#include "config.h"

#include "src/launch/test_message.h"

#include "src/cluster/watch.h"
#include "src/plan/request.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 5, WARMUP = 1 };

static void measure(struct cm_runner *ring, struct cm_test_message *message)
{
    char *settings[] = {cm_format("size=%" PRId64, message->bytes), "dtype=uint8", "cache=hot"};
    struct cm_request request = {ring->registry,
                                 ring->placement->device.info.backend,
                                 "sendrecv",
                                 .settings = settings,
                                 .setting_count = CM_LENGTH(settings),
                                 .sampling = {SAMPLES, WARMUP, -1, -1}};
    struct cm_plan plan = {0};
    if (!cm_request_plan(&request, &plan, &message->reason))
        cm_abort("%s", message->reason.text);
    struct cm_measurement measurement;
    cm_measure(ring, plan.specs, &measurement);
    message->status = measurement.instance.status;
    message->reason = measurement.instance.reason;
    if (ring->team->rank == 0) {
        message->time_s = fmax(0, measurement.row.time_s);
        cm_copy_text(message->impl, sizeof message->impl,
                     measurement.row.impl ? measurement.row.impl : "");
    }
    cm_measurement_free(&measurement);
    free(plan.specs);
    free(settings[0]);
}

/* A node that has more ranks than any other has some with nobody to send to. */
static void measure_rings(const struct cm_runner *runner, struct cm_test_message *message)
{
    struct cm_team team = cm_team_split(runner->team, runner->placement->node.rank);
    struct cm_runner ring = {runner->registry, runner->placement, &team, runner->metering};
    if (team.ranks > 1) {
        message->rings = team.rank == 0;
        cm_runner_open(&ring);
        measure(&ring, message);
        cm_runner_close(&ring);
    }
    cm_team_free(&team);
}

struct cm_test_message cm_send_test_message(struct cm_runner *runner, int64_t bytes)
{
    const struct cm_team *world = runner->team;
    struct cm_test_message message = {.bytes = bytes};
    cm_watch_case(0, "the test message");
    if (runner->nodes > 1) {
        measure_rings(runner, &message);
    } else {
        message.rings = world->rank == 0 && world->ranks > 1;
        measure(runner, &message);
    }
    cm_watch_case(-1, NULL);
    cm_watch_phase("the report");

    double most[] = {message.status, message.time_s}, rings = message.rings;
    cm_team_max(world, most, CM_LENGTH(most));
    cm_team_sum(world, &rings, 1);
    if (message.status != most[0])
        message.reason = (struct cm_error){0};
    cm_team_agree(world, &message.reason);
    cm_team_broadcast(world, message.impl, sizeof message.impl, 0);
    message.status = (enum cm_status)most[0];
    message.time_s = message.status == CM_OK ? most[1] : NAN;
    message.rings = (int)rings;
    return message;
}
