// One training step on the stand-in, with the mistake named by the argument.
// It prints the first failing call, whether the result is a number, the violations and the leaks.
#include <cuda.h>
#include <cudnn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/control.h"

extern const struct control standin_control;

enum { INPUT = 3, HIDDEN = 4, STEPS = 2, ROOM = 4096 };

static const char *chosen;
static CUcontext context;
static CUstream stream;

static bool mistake(const char *name) { return !strcmp(chosen, name); }

static void check(int status, const char *call) {
  if (!status) return;
  printf("%.*s failed with %d\n%s", (int)strcspn(call, "("), call, status, standin_control.report(REPORT_VIOLATIONS));
  exit(0);
}
#define CHECK(call) check(call, #call)

static void *synchronize(void *set_context) {
  if (set_context) CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamSynchronize(stream));
  return NULL;
}

static void clear(void *device, size_t size) { CHECK(cuMemsetD8Async((CUdeviceptr)device, 0, size, stream)); }

int main(int argc, char **argv) {
  chosen = argc > 1 ? argv[1] : "";
  struct settings *settings = standin_control.lock();
  if (mistake("small card")) settings->memory = ROOM;
  if (mistake("injected") || mistake("sticky")) settings->fail_call = 3;
  settings->fail_sticky = mistake("sticky");
  if (mistake("new cuDNN")) settings->cudnn_version = 91100;
  standin_control.unlock();

  cudnnHandle_t handle;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnSetStream(handle, stream));

  cudnnRNNDescriptor_t rnn;
  cudnnRNNDataDescriptor_t x_data, y_data;
  cudnnTensorDescriptor_t state;
  int lengths[] = {mistake("zero length") ? 0 : STEPS};
  cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
  CHECK(cudnnCreateRNNDescriptor(&rnn));
  CHECK(cudnnCreateRNNDataDescriptor(&x_data));
  CHECK(cudnnCreateRNNDataDescriptor(&y_data));
  CHECK(cudnnCreateTensorDescriptor(&state));
  CHECK(cudnnSetRNNDescriptor_v8(rnn, mistake("unbuilt") ? CUDNN_RNN_ALGO_PERSIST_DYNAMIC : CUDNN_RNN_ALGO_STANDARD,
                                 CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT,
                                 CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_FMA_MATH, INPUT, HIDDEN, HIDDEN, 1, NULL,
                                 CUDNN_RNN_PADDED_IO_ENABLED));
  CHECK(cudnnSetRNNDataDescriptor(x_data, CUDNN_DATA_FLOAT, layout, STEPS, 1, INPUT, lengths, NULL));
  CHECK(cudnnSetRNNDataDescriptor(y_data, CUDNN_DATA_FLOAT, layout, STEPS, 1, HIDDEN, lengths, NULL));
  CHECK(cudnnSetTensorNdDescriptor(state, CUDNN_DATA_FLOAT, 3, (int[]){1, 1, HIDDEN}, (int[]){HIDDEN, HIDDEN, 1}));

  size_t weights_size, workspace_size, reserve_size;
  CHECK(cudnnGetRNNWeightSpaceSize(handle, rnn, &weights_size));
  CHECK(cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, x_data, &workspace_size, &reserve_size));
  CUdeviceptr block, workspace;
  int *pinned;
  CHECK(cuMemAlloc(&block, 8 * ROOM));
  CHECK(cuMemAlloc(&workspace, workspace_size - mistake("short allocation")));
  CHECK(cuMemHostAlloc((void **)&pinned, ROOM, 0));
  char *x = (char *)block, *y = x + ROOM, *dy = y + ROOM, *dx = dy + ROOM, *weights = dx + ROOM;
  char *dweights = weights + ROOM, *reserve = dweights + ROOM;
  int *device_lengths = (int *)(reserve + ROOM);
  float *result = (float *)pinned + 1;

  clear(y, 7 * ROOM);
  if (!mistake("unwritten input")) clear(x, ROOM);
  *pinned = STEPS;
  CHECK(cuMemcpyHtoDAsync((CUdeviceptr)device_lengths, mistake("pageable") ? lengths : pinned, sizeof(int), stream));
  if (mistake("staging reused")) *pinned = 1;
  if (mistake("misaligned")) x += sizeof(float);
  if (mistake("in place")) y = x;
  if (mistake("short workspace")) workspace_size = 256;

  CUgraph graph;
  CUgraphExec exec;
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  if (mistake("allocation in capture")) CHECK(cuMemAlloc(&block, ROOM));
  if (mistake("synchronization in capture")) synchronize(NULL);
  CHECK(cudnnRNNForward(handle, rnn, CUDNN_FWD_MODE_TRAINING, device_lengths, x_data, x, y_data, y, state, NULL, NULL,
                        state, NULL, NULL, weights_size, weights, workspace_size, (void *)workspace, reserve_size,
                        reserve));
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  if (mistake("descriptor changed")) CHECK(cudnnRNNSetClip_v9(rnn, CUDNN_RNN_CLIP_NONE, 0, 0));
  if (mistake("replay after free")) {
    CHECK(cuMemFree(workspace));
    CHECK(cuMemAlloc(&workspace, workspace_size));
  }
  if (!mistake("no forward")) CHECK(cuGraphLaunch(exec, stream));

  if (mistake("reserve changed")) clear(reserve, 4);
  if (mistake("weights changed")) CHECK(cuMemsetD8Async((CUdeviceptr)weights, 1, 4, stream));
  for (int i = mistake("no data pass"); i < 1 + mistake("two data passes"); i++)
    CHECK(cudnnRNNBackwardData_v8(handle, rnn, device_lengths, y_data, y, dy, x_data, dx, state, NULL, NULL, NULL,
                                  state, NULL, NULL, NULL, weights_size, weights, workspace_size, (void *)workspace,
                                  reserve_size, reserve));
  CHECK(cudnnRNNBackwardWeights_v8(handle, rnn, CUDNN_WGRAD_MODE_ADD, device_lengths, x_data, x, state, NULL, y_data,
                                   y, weights_size, dweights, workspace_size, (void *)workspace, reserve_size,
                                   reserve));
  CHECK(cuMemcpyDtoHAsync(result, (CUdeviceptr)dweights, sizeof *result, stream));
  if (mistake("no context") || mistake("other thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, synchronize, mistake("other thread") ? context : NULL);
    pthread_join(thread, NULL);
  }
  if (!mistake("no synchronization")) synchronize(NULL);
  printf("result %s\n", isnan(*result) ? "NaN" : "number");

  CHECK(cuGraphExecDestroy(exec));
  CHECK(cuGraphDestroy(graph));
  CHECK(cuMemFreeHost(pinned));
  CHECK(cuMemFree(workspace));
  if (!mistake("leak")) CHECK(cuMemFree(block));
  if (mistake("double free")) CHECK(cuMemFree(block));
  CHECK(cudnnDestroyTensorDescriptor(state));
  CHECK(cudnnDestroyRNNDataDescriptor(y_data));
  CHECK(cudnnDestroyRNNDataDescriptor(x_data));
  CHECK(cudnnDestroyRNNDescriptor(rnn));
  CHECK(cudnnDestroy(handle));
  CHECK(cuStreamDestroy(stream));
  CHECK(cuDevicePrimaryCtxRelease(0));
  printf("%s%s", standin_control.report(REPORT_VIOLATIONS), standin_control.report(REPORT_LIVE));
}
