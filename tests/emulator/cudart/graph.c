/* Stream capture, and the graphs that come of it. */
#include "tests/emulator/cudart/runtime.h"

#include <pthread.h>

struct graph_node {
    struct job *job;
    int gpu;
    struct node_set earlier;
};

/* A graph does not change after its capture, so its instances share it. */
struct CUgraph_st {
    unsigned references;
    struct graph_node *nodes;
    size_t node_count;
    struct task *last_launch;

    unsigned long long id;
    cudaStream_t origin;
    pthread_t thread;
    enum cudaStreamCaptureMode mode;
    bool is_invalid;
};

struct CUgraphExec_st {
    cudaGraph_t graph;
};

static bool node_set_has(const struct node_set *set, size_t node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->nodes[i] == node)
            return true;
    return false;
}

void node_set_merge(struct node_set *to, const struct node_set *from)
{
    for (size_t i = 0; i < from->count; i++) {
        if (node_set_has(to, from->nodes[i]))
            continue;
        to->nodes = node_grow(to->nodes, to->count, sizeof *to->nodes);
        to->nodes[to->count++] = from->nodes[i];
    }
}

void capture_job(cudaStream_t stream, struct job *job)
{
    cudaGraph_t graph = stream->capture;
    size_t index = graph->node_count++;
    graph->nodes = node_grow(graph->nodes, index, sizeof *graph->nodes);
    graph->nodes[index] = (struct graph_node){job, stream->gpu, stream->frontier};
    stream->frontier = (struct node_set){0};
    node_set_merge(&stream->frontier, &(struct node_set){&index, 1});
}

unsigned long long capture_id(cudaGraph_t graph)
{
    return graph->id;
}

bool capture_is_invalid(cudaGraph_t graph)
{
    return graph->is_invalid;
}

cudaGraph_t capture_with_id(unsigned long long id)
{
    for (cudaStream_t stream = all_streams(); stream; stream = stream->next)
        if (stream->capture && stream->capture->id == id)
            return stream->capture;
    return NULL;
}

cudaError_t break_capture(cudaGraph_t graph, cudaError_t error)
{
    if (graph)
        graph->is_invalid = true;
    return error;
}

cudaError_t check_unsafe_call(void)
{
    for (cudaStream_t stream = all_streams(); stream; stream = stream->next) {
        cudaGraph_t graph = stream->capture;
        if (!graph || graph->mode == cudaStreamCaptureModeRelaxed)
            continue;
        if (graph->mode == cudaStreamCaptureModeGlobal ||
            pthread_equal(graph->thread, pthread_self()))
            return break_capture(graph, cudaErrorStreamCaptureUnsupported);
    }
    return cudaSuccess;
}

static void drop_graph(cudaGraph_t graph)
{
    if (--graph->references)
        return;
    for (size_t i = 0; i < graph->node_count; i++) {
        job_drop(graph->nodes[i].job);
        free(graph->nodes[i].earlier.nodes);
    }
    task_assign(&graph->last_launch, NULL);
    free(graph->nodes);
    free(graph);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    static unsigned long long captures;
    cudaError_t error = enter_stream(&stream);
    if (error)
        return leave(error);
    if (stream->is_legacy || stream->capture)
        return leave(stream->capture ? cudaErrorIllegalState : cudaErrorStreamCaptureUnsupported);
    stream->capture = node_allocate(1, sizeof *stream->capture);
    *stream->capture = (struct CUgraph_st){.references = 1,
                                           .id = ++captures,
                                           .origin = stream,
                                           .thread = pthread_self(),
                                           .mode = mode};
    return leave(cudaSuccess);
}

/* Whether every node comes before the end of the stream that began the capture. */
static bool is_joined(cudaGraph_t graph)
{
    struct node_set reached = {0};
    node_set_merge(&reached, &graph->origin->frontier);
    for (size_t i = 0; i < reached.count; i++)
        node_set_merge(&reached, &graph->nodes[reached.nodes[i]].earlier);
    free(reached.nodes);
    return reached.count == graph->node_count;
}

static cudaError_t end_capture(cudaStream_t stream, cudaGraph_t *result)
{
    cudaGraph_t graph = stream->capture;
    if (!graph)
        return cudaErrorIllegalState;
    if (stream != graph->origin)
        return break_capture(graph, cudaErrorStreamCaptureUnmatched);
    if (graph->mode != cudaStreamCaptureModeRelaxed &&
        !pthread_equal(graph->thread, pthread_self()))
        return break_capture(graph, cudaErrorStreamCaptureWrongThread);
    if (stream->pending_calls)
        node_fatal("a capture ends while %s is still in progress", stream->pending_call);
    cudaError_t error = graph->is_invalid  ? cudaErrorStreamCaptureInvalidated
                        : is_joined(graph) ? cudaSuccess
                                           : cudaErrorStreamCaptureUnjoined;
    for (cudaStream_t member = all_streams(); member; member = member->next) {
        if (member->capture == graph) {
            member->capture = NULL;
            member->frontier.count = 0;
        }
    }
    if (error)
        drop_graph(graph);
    else
        *result = graph;
    return error;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    cudaError_t error = enter_context();
    *graph = NULL;
    if (error || !(stream = find_stream(stream)))
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    return leave(end_capture(stream, graph));
}

static cudaError_t describe_capture(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                    unsigned long long *id)
{
    cudaError_t error = enter_context();
    if (error || !(stream = find_stream(stream)))
        return leave(error ? error : cudaErrorInvalidResourceHandle);
    *status = !stream->capture              ? cudaStreamCaptureStatusNone
              : stream->capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                            : cudaStreamCaptureStatusActive;
    if (id && stream->capture)
        *id = stream->capture->id;
    return leave(cudaSuccess);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    return describe_capture(stream, status, NULL);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData **edges,
#endif
                                     size_t *count) /* NOLINT(readability-non-const-parameter) */
{
#if CUDART_VERSION < 13000
    const void *edges = NULL;
#endif
    if (graph || dependencies || edges || count)
        node_fatal("cudaStreamGetCaptureInfo: only the status and the id are modelled");
    return describe_capture(stream, status, id);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
                                 unsigned long long flags)
{
    if (flags & ~(unsigned long long)cudaGraphInstantiateFlagUseNodePriority)
        node_fatal("cudaGraphInstantiate: flags 0x%llx are not modelled", flags);
    cudaError_t error = enter_context();
    if (error || !graph)
        return leave(error ? error : cudaErrorInvalidValue);
    *instance = node_allocate(1, sizeof **instance);
    (*instance)->graph = graph;
    graph->references++;
    return leave(cudaSuccess);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph,
                                          unsigned long long flags)
{
    return cudaGraphInstantiate(instance, graph, flags);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t instance, cudaStream_t stream)
{
    cudaError_t error = enter_stream(&stream);
    return leave(error || instance ? error : cudaErrorInvalidValue);
}

/* Only the captured dependencies order the nodes. A launch waits for the one before it. */
static void launch_graph(cudaGraph_t graph, cudaStream_t stream)
{
    stream_append(stream, NULL, graph->last_launch);
    struct task **tasks = node_allocate(graph->node_count, sizeof(struct task *));
    struct task *end = task_create(stream->gpu, NULL);
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct graph_node *node = &graph->nodes[i];
        tasks[i] = task_create(node->gpu, node->job);
        task_follow(tasks[i], stream->last);
        for (size_t edge = 0; edge < node->earlier.count; edge++)
            task_follow(tasks[i], tasks[node->earlier.nodes[edge]]);
        task_follow(end, tasks[i]);
        task_queue(tasks[i]);
    }
    task_queue(end);
    stream_append(stream, NULL, end);
    task_assign(&graph->last_launch, stream->last);
    task_assign(&end, NULL);
    for (size_t i = 0; i < graph->node_count; i++)
        task_assign(&tasks[i], NULL);
    free(tasks);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream)
{
    cudaError_t error = enter_stream(&stream);
    if (error || !instance)
        return leave(error ? error : cudaErrorInvalidValue);
    if (stream->capture)
        node_fatal("cudaGraphLaunch into a capture is not modelled");
    launch_graph(instance->graph, stream);
    return leave(cudaSuccess);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    cudaError_t error = enter_context();
    if (error || !graph)
        return leave(error ? error : cudaErrorInvalidValue);
    drop_graph(graph);
    return leave(cudaSuccess);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance)
{
    cudaError_t error = cudaGraphDestroy(instance ? instance->graph : NULL);
    if (!error)
        free(instance);
    return error;
}
