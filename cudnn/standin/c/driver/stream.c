// Streams. Work runs as late as it may, at a synchronization, so that a missing one shows.
#include "driver.h"

void queue_append(struct object *owner, const struct work *work) {
  struct work *copy = memcpy(standin_zeroed(1, work->size), work, work->size);
  copy->next = NULL;
  if (!copy->call) copy->call = call_name();
  *(owner->queue.last ? &owner->queue.last->next : &owner->queue.first) = copy;
  owner->queue.last = copy;
}

void queue_clear(struct object *owner) {
  for (struct work *work = owner->queue.first, *next; work; work = next) {
    next = work->next;
    free(work);
  }
  owner->queue.first = owner->queue.last = NULL;
}

const struct work *queued_use(const struct object *allocation) {
  for (struct object *o = live_objects; o; o = o->next) {
    if (o->kind != STREAM) continue;
    for (struct work *work = o->queue.first; work; work = work->next)
      for (int i = 0; i < MAX_BUFFERS; i++)
        if (allocation_holds(allocation, work->buffers[i].address)) return work;
  }
  return NULL;
}

static bool buffers_allocated(const struct work *work) {
  for (const struct buffer *b = work->buffers; b < work->buffers + MAX_BUFFERS; b++) {
    if (!b->address || standin_allocated(*b)) continue;
    standin_violation("%s of %s (%zu bytes at %p) is not inside a live %s", b->name,
                      work->call ? work->call : "the call", b->size, b->address,
                      kind_name(b->pinned ? PINNED_ALLOCATION : DEVICE_ALLOCATION));
    return false;
  }
  return true;
}

CUresult standin_enqueue(CUstream key, const struct work *work) {
  struct object *stream = standin_find(STREAM, key);
  if (!stream) return CUDA_ERROR_INVALID_HANDLE;
  if (!buffers_allocated(work)) return CUDA_ERROR_INVALID_VALUE;
  struct object *graph = capture_of(stream);
  queue_append(graph ? graph : stream, work);
  return CUDA_SUCCESS;
}

// drain empties the queue. After a failure the work is dropped, so its results cannot be relied on.
static CUresult drain(struct object *stream, CUresult status) {
  for (struct work *work = stream->queue.first; work && !status; work = work->next) {
    if (buffers_allocated(work)) {
      work->run(work);
    } else {
      standin_sticky = true;
      status = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
  }
  queue_clear(stream);
  return status;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags __attribute__((unused))) {
  ENTER("cuStreamCreate");
  TRY(admit_in_context(CUDA_ERROR_OUT_OF_MEMORY));
  *stream = standin_create(STREAM, NULL)->key;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream key) {
  ENTER("cuStreamSynchronize");
  CUresult status = admit_in_context(CUDA_ERROR_UNKNOWN);
  struct object *stream = standin_find(STREAM, key);
  if (!stream) return status ? status : CUDA_ERROR_INVALID_HANDLE;
  if (!status) TRY(standin_outside_capture());
  return drain(stream, status);
}

CUresult cuStreamDestroy(CUstream key) {
  ENTER("cuStreamDestroy");
  CUresult status = admit_in_context(CUDA_ERROR_UNKNOWN);
  struct object *stream = standin_find(STREAM, key);
  if (!stream) return status ? status : CUDA_ERROR_INVALID_HANDLE;
  if (!status) status = standin_outside_capture();
  abandon_capture(stream);
  status = drain(stream, status);
  standin_destroy(stream);
  return status;
}
