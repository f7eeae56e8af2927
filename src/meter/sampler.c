#include "config.h"

#include "src/meter/sampler.h"

#include <math.h>
#include <stdlib.h>

struct cm_sampler {
    struct cm_meter *const *meters;
    int count;
    pthread_t thread;
    pthread_mutex_t lock; /* over what follows; never held while a meter is read */
    pthread_cond_t stop_asked;
    bool stopping;
    struct cm_trace traces[];
};

static void read_meters(struct cm_sampler *sampler)
{
    for (int i = 0; i < sampler->count; i++) {
        struct cm_reading reading = {cm_now(), NAN, NAN, NAN, NAN, NAN, NAN, -1};
        sampler->meters[i]->read(sampler->meters[i], &reading);
        pthread_mutex_lock(&sampler->lock);
        cm_trace_add(&sampler->traces[i], &reading);
        pthread_mutex_unlock(&sampler->lock);
    }
}

static void *sample(void *argument)
{
    cm_use_c_locale();
    struct cm_sampler *sampler = argument;
    for (bool stopping = false; !stopping;) {
        double due_s = cm_now() + CM_SAMPLER_PERIOD_S;
        read_meters(sampler);
        /* Even slow meters must leave the core and the driver's locks to the workload. */
        due_s = fmax(due_s, cm_now() + CM_SAMPLER_PERIOD_S / 2);
        pthread_mutex_lock(&sampler->lock);
        while (!sampler->stopping &&
               cm_cond_wait_until(&sampler->stop_asked, &sampler->lock, due_s))
            ;
        stopping = sampler->stopping;
        pthread_mutex_unlock(&sampler->lock);
    }
    return NULL;
}

struct cm_sampler *cm_sampler_start(struct cm_meter *const *meters, int count)
{
    struct cm_sampler *sampler = cm_allocate(1, sizeof *sampler + count * sizeof(struct cm_trace));
    sampler->meters = meters;
    sampler->count = count;
    pthread_mutex_init(&sampler->lock, NULL);
    cm_cond_init(&sampler->stop_asked);
    int status = count ? pthread_create(&sampler->thread, NULL, sample, sampler) : 0;
    if (status != 0)
        cm_abort("cannot start a thread: %s", strerror(status));
    return sampler;
}

void cm_sampler_take(struct cm_sampler *sampler, struct cm_trace *traces)
{
    pthread_mutex_lock(&sampler->lock);
    for (int i = 0; i < sampler->count; i++) {
        traces[i] = sampler->traces[i];
        sampler->traces[i] = (struct cm_trace){0};
    }
    pthread_mutex_unlock(&sampler->lock);
}

double cm_sampler_power(struct cm_sampler *sampler, int meter, double start_s, double end_s)
{
    pthread_mutex_lock(&sampler->lock);
    struct cm_energy_row row =
        cm_trace_energy(&sampler->traces[meter], sampler->meters[meter], start_s, end_s, NAN);
    pthread_mutex_unlock(&sampler->lock);
    return row.power_w;
}

void cm_sampler_stop(struct cm_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->stopping = true;
    pthread_cond_signal(&sampler->stop_asked);
    pthread_mutex_unlock(&sampler->lock);
    if (sampler->count)
        pthread_join(sampler->thread, NULL);
    for (int i = 0; i < sampler->count; i++)
        cm_trace_free(&sampler->traces[i]);
    pthread_mutex_destroy(&sampler->lock);
    pthread_cond_destroy(&sampler->stop_asked);
    free(sampler);
}
