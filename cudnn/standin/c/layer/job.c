// Turning a call into a job, under the rules that the real library checks only on a device, or never.
#include "job.h"

#include <math.h>

enum { ALIGNMENT = 256 };

cudnnStatus_t admit_call(struct call *call) {
  struct object *handle;
  TRY(admit_with_handle(CUDNN_STATUS_INTERNAL_ERROR, call->handle, &handle));
  TRY(read_rnn(call->rnn, &call->settings));
  call->stream = handle->stream;
  const struct {
    enum kind kind;
    const void *key;
  } used[MAX_DESCRIPTORS] = {
      {HANDLE, call->handle},     {RNN_DESCRIPTOR, call->rnn},  {DATA_DESCRIPTOR, call->x},
      {DATA_DESCRIPTOR, call->y}, {TENSOR_DESCRIPTOR, call->h}, {TENSOR_DESCRIPTOR, call->c},
  };
  for (size_t i = 0; i < COUNT(used); i++) {
    if (used[i].kind == TENSOR_DESCRIPTOR && !used[i].key) continue;
    struct object *object = standin_find(used[i].kind, used[i].key);
    if (!object) return CUDNN_STATUS_BAD_PARAM;
    call->revisions[i] = object->revision;
  }
  const struct rnn_settings *s = &call->settings;
  standin_settings.last_math_type = s->math;
  if (s->cell != CUDNN_LSTM || s->type != CUDNN_DATA_FLOAT || s->input_mode != CUDNN_LINEAR_INPUT)
    return MISUSE("the stand-in computes only float LSTMs with linear input");
  return CUDNN_STATUS_SUCCESS;
}

// read_data reads the layout, lengths and fill of a batch. With no room it reads the sizes only.
static cudnnStatus_t read_data(const struct call *call, struct job *job, int room) {
  cudnnDataType_t type;
  int steps, batch, width;
  TRY(verdict(REAL(cudnnGetRNNDataDescriptor)(call->y, &type, &job->layout, &steps, &batch, &width, room,
                                              room ? job_lengths(job) : NULL, &job->fill)));
  if (!standin_find(DATA_DESCRIPTOR, call->y)->has_fill) job->fill = NAN;
  job->shape.steps = steps;
  job->shape.batch = batch;
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_network(const struct call *call, struct shape *shape) {
  const struct rnn_settings *s = &call->settings;
  *shape = (struct shape){
      .input = s->input,
      .hidden = s->hidden,
      .output = s->output,
      .layers = s->layers,
      .directions = s->direction == CUDNN_BIDIRECTIONAL ? 2 : 1,
  };
  cudnnRNNClipMode_t clip;
  TRY(verdict(REAL(cudnnRNNGetClip_v9)(call->rnn, &clip, &shape->clip_low, &shape->clip_high)));
  if (clip == CUDNN_RNN_CLIP_NONE) shape->clip_low = -(shape->clip_high = INFINITY);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_offsets(const struct call *call, struct job *job) {
  static cudnnTensorDescriptor_t unread;
  if (!unread) TRY(verdict(REAL(cudnnCreateTensorDescriptor)(&unread)));
  size_t size;
  TRY(verdict(REAL(cudnnGetRNNWeightSpaceSize)(blank_handle(), call->rnn, &size)));
  job->weights = size / sizeof(float);
  const float *base = call->addresses[WEIGHTS];
  int parts = job->shape.output < job->shape.hidden ? PARTS : PROJECTION;
  for (size_t i = 0; i < job->shape.layers * job->shape.directions; i++) {
    for (int part = 0; part < parts; part++) {
      void *matrix, *bias;
      TRY(verdict(REAL(cudnnGetRNNWeightParams)(blank_handle(), call->rnn, i, call->weights_size, base, part,
                                                unread, &matrix, unread, &bias)));
      job->offsets[i].matrix[part] = (float *)matrix - base;
      job->offsets[i].bias[part] = bias ? (float *)bias - base : ABSENT;
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

static void describe_buffers(const struct call *call, struct job *job) {
  const struct shape *s = &job->shape;
  size_t rows = s->steps * s->batch, states = s->layers * s->directions * s->batch;
  if (job->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED)
    for (size_t i = 0; i < s->batch; i++) rows -= s->steps - job_lengths(job)[i];
  size_t x = rows * s->input * sizeof(float), y = rows * s->directions * s->output * sizeof(float);
  size_t h = states * s->output * sizeof(float), c = states * s->hidden * sizeof(float);
  const struct {
    const char *name;
    size_t size;
  } buffers[ROLES] = {
      [LENGTHS] = {"devSeqLengths", s->batch * sizeof(int32_t)},
      [X] = {"x", x},   [DX] = {"dx", x},   [Y] = {"y", y},   [DY] = {"dy", y},
      [HX] = {"hx", h}, [DHX] = {"dhx", h}, [HY] = {"hy", h}, [DHY] = {"dhy", h},
      [CX] = {"cx", c}, [DCX] = {"dcx", c}, [CY] = {"cy", c}, [DCY] = {"dcy", c},
      [WEIGHTS] = {"the weight space", call->weights_size},
      [WORKSPACE] = {"the workspace", call->workspace_size},
      [RESERVE] = {"the reserve", call->reserve_size},
  };
  for (int i = 0; i < ROLES; i++)
    job->work.buffers[i] = (struct buffer){buffers[i].name, buffers[i].size ? call->addresses[i] : NULL,
                                           buffers[i].size, false};
}

static cudnnStatus_t check_buffers(const struct call *call, const struct buffer *b) {
  unsigned written = call->written | BIT(WORKSPACE) | BIT(RESERVE);
  for (int i = 0; i < ROLES; i++) {
    if (!b[i].address && call->required & BIT(i)) return MISUSE("%s is null", b[i].name);
    if ((uintptr_t)b[i].address % ALIGNMENT) return MISUSE("%s is not aligned to %d bytes", b[i].name, ALIGNMENT);
    for (int j = 0; j < i; j++)
      if (written & (BIT(i) | BIT(j)) && buffers_overlap(b[i], b[j]))
        return MISUSE("%s overlaps %s", b[i].name, b[j].name);
  }
  return CUDNN_STATUS_SUCCESS;
}

// check_persistent refuses what a card would. That is no violation: trying is the way to find out.
static cudnnStatus_t check_persistent(const struct call *call, const struct job *job) {
  cudnnRNNAlgo_t algorithm = call->settings.algorithm;
  if (algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC &&
      (size_t)standin_find(RNN_DESCRIPTOR, call->rnn)->built_batch != job->shape.batch)
    return MISUSE("cudnnBuildRNNDynamic was not called for batch size %zu", job->shape.batch);
  if (standin_settings.major < 6)
    return failure(CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH, "persistent algorithms need capability 6.0");
  size_t limit = algorithm != CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H ? 1024 : call->training ? 128 : 192;
  if (job->shape.hidden > limit) return failure(CUDNN_STATUS_NOT_SUPPORTED, "too many units for the algorithm");
  for (size_t i = 0; i < job->shape.batch; i++)
    if ((size_t)job_lengths(job)[i] != job->shape.steps)
      return failure(CUDNN_STATUS_NOT_SUPPORTED, "persistent algorithms need equal lengths");
  return CUDNN_STATUS_SUCCESS;
}

static bool library_lacks_code_for_card(void) {
  const struct settings *s = &standin_settings;
  return s->major * 10 + s->minor < 75 && (s->cudnn_version >= 91100 || s->cudart_version >= 13000);
}

static cudnnStatus_t complete_and_enqueue(const struct call *call, struct job *job) {
  TRY(read_data(call, job, job->shape.batch));
  for (size_t i = 0; i < job->shape.batch; i++)
    if (!job_lengths(job)[i]) return MISUSE("sequence %zu has length zero", i);
  describe_buffers(call, job);
  TRY(check_buffers(call, job->work.buffers));
  TRY(read_offsets(call, job));
  if (job->persistent) TRY(check_persistent(call, job));
  if (library_lacks_code_for_card()) return CUDNN_STATUS_EXECUTION_FAILED;
  return standin_enqueue(call->stream, &job->work) ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t submit_call(const struct call *call) {
  struct job head = {
      .work.run = call->run,
      .training = call->training,
      .persistent = call->settings.algorithm != CUDNN_RNN_ALGO_STANDARD,
      .written = call->written,
  };
  memcpy(head.work.revisions, call->revisions, sizeof call->revisions);
  TRY(read_network(call, &head.shape));
  TRY(read_data(call, &head, 0));
  const struct shape *s = &head.shape;
  head.work.size = sizeof head + s->layers * s->directions * sizeof(struct offsets) + s->batch * sizeof(int);
  struct job *job = standin_zeroed(1, head.work.size);
  *job = head;
  cudnnStatus_t status = complete_and_enqueue(call, job);
  free(job);
  return status;
}
