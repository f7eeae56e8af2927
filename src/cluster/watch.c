#include "src/cluster/watch.h"

void cm_watch_timeout(double seconds)
{
    (void)seconds;
}
void cm_watch_case(int index, const char *name)
{
    (void)index;
    (void)name;
}
void cm_watch_phase(const char *name)
{
    (void)name;
}
enum cm_watch_state cm_watch_state(enum cm_watch_state state)
{
    return state;
}
void cm_watch_recording(void)
{
}
int cm_stop_signal(void)
{
    return 0;
}
