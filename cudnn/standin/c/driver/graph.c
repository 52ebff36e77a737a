// Stream capture, in thread-local mode, and graph replay.
#include "driver.h"

static __thread struct capture {
  const struct object *stream;
  struct object graph;
  bool spoiled;
} capture;

struct object *capture_of(const struct object *stream) {
  return capture.stream == stream ? &capture.graph : NULL;
}

void abandon_capture(const struct object *stream) {
  if (!capture_of(stream)) return;
  queue_clear(&capture.graph);
  capture = (struct capture){0};
}

CUresult standin_outside_capture(void) {
  if (!capture.stream) return CUDA_SUCCESS;
  standin_violation("not allowed during capture");
  capture.spoiled = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

// clone_graph makes a graph or graph exec of the work in source, and returns its key.
static void *clone_graph(enum kind kind, const struct object *source) {
  struct object *graph = standin_create(kind, NULL);
  for (struct work *work = source->queue.first; work; work = work->next) {
    queue_append(graph, work);
    graph->queue.last->replayed = true;
  }
  return graph->key;
}

CUresult cuStreamBeginCapture(CUstream key, CUstreamCaptureMode mode) {
  ENTER("cuStreamBeginCapture");
  TRY(admit_in_context(CUDA_ERROR_UNKNOWN));
  struct object *stream = standin_find(STREAM, key);
  if (!stream) return CUDA_ERROR_INVALID_HANDLE;
  TRY(standin_outside_capture());
  if (mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) standin_violation("the mode is not thread-local");
  capture.stream = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream key, CUgraph *graph) {
  ENTER("cuStreamEndCapture");
  *graph = NULL;
  CUresult status = admit_in_context(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  struct object *stream = standin_find(STREAM, key);
  if (!stream) return CUDA_ERROR_INVALID_HANDLE;
  if (!capture_of(stream)) {
    standin_violation("the stream is not being captured");
    return CUDA_ERROR_ILLEGAL_STATE;
  }
  if (!status && capture.spoiled) status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (!status) *graph = clone_graph(GRAPH, &capture.graph);
  abandon_capture(stream);
  return status;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph key,
                                     unsigned long long flags __attribute__((unused))) {
  ENTER("cuGraphInstantiateWithFlags");
  TRY(admit_in_context(CUDA_ERROR_OUT_OF_MEMORY));
  struct object *graph = standin_find(GRAPH, key);
  if (!graph) return CUDA_ERROR_INVALID_VALUE;
  *exec = clone_graph(GRAPH_EXEC, graph);
  return CUDA_SUCCESS;
}

static bool unchanged(uint64_t revision) {
  struct object *o = live_objects;
  while (o && o->revision != revision) o = o->next;
  return o;
}

CUresult cuGraphLaunch(CUgraphExec exec_key, CUstream stream_key) {
  ENTER("cuGraphLaunch");
  TRY(admit_in_context(CUDA_ERROR_UNKNOWN));
  struct object *exec = standin_find(GRAPH_EXEC, exec_key), *stream = standin_find(STREAM, stream_key);
  if (!exec || !stream) return CUDA_ERROR_INVALID_HANDLE;
  TRY(standin_outside_capture());
  for (struct work *work = exec->queue.first; work; work = work->next) {
    for (int i = 0; i < MAX_DESCRIPTORS; i++)
      if (work->revisions[i] && !unchanged(work->revisions[i]))
        standin_violation("a handle or descriptor of %s was changed or destroyed after capture", work->call);
    queue_append(stream, work);
  }
  return CUDA_SUCCESS;
}

static CUresult destroy(enum kind kind, const void *key) {
  CUresult status = admit_in_context(CUDA_ERROR_UNKNOWN);
  struct object *graph = standin_find(kind, key);
  if (!graph) return CUDA_ERROR_INVALID_VALUE;
  queue_clear(graph);
  standin_destroy(graph);
  return status;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER("cuGraphDestroy");
  return destroy(GRAPH, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  ENTER("cuGraphExecDestroy");
  return destroy(GRAPH_EXEC, exec);
}
