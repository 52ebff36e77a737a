// The driver and cuDNN calls that we make. Neither library is linked: each call NAME has a
// trampoline, call_NAME, through a pointer that is typed by the real header and set at run time.
#include <cuda.h>
#include <cudnn.h>

// Device addresses stay integers on the Go side, where a pointer must be one that Go may follow.
#define P(address) ((void *)(address))

#define DRIVER_CALLS(X) \
  X(CUresult, cuInit, (void), (0)) \
  X(CUresult, cuDriverGetVersion, (int *v), (v)) \
  X(CUresult, cuGetErrorName, (CUresult r, const char **s), (r, s)) \
  X(CUresult, cuGetErrorString, (CUresult r, const char **s), (r, s)) \
  X(CUresult, cuDeviceGetCount, (int *n), (n)) \
  X(CUresult, cuDeviceGet, (CUdevice *d, int i), (d, i)) \
  X(CUresult, cuDeviceGetName, (char *s, int n, CUdevice d), (s, n, d)) \
  X(CUresult, cuDeviceGetAttribute, (int *v, CUdevice_attribute a, CUdevice d), (v, a, d)) \
  X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *c, CUdevice d), (c, d)) \
  X(CUresult, cuDevicePrimaryCtxRelease, (CUdevice d), (d)) \
  X(CUresult, cuCtxSetCurrent, (CUcontext c), (c)) \
  X(CUresult, cuMemGetInfo, (size_t *available, size_t *total), (available, total)) \
  X(CUresult, cuMemAlloc, (CUdeviceptr *p, size_t n), (p, n)) \
  X(CUresult, cuMemFree, (CUdeviceptr p), (p)) \
  X(CUresult, cuMemHostAlloc, (void **p, size_t n), (p, n, 0)) \
  X(CUresult, cuMemFreeHost, (float *p), (p)) \
  X(CUresult, cuMemcpyHtoDAsync, (CUdeviceptr to, float *from, size_t n, CUstream s), (to, from, n, s)) \
  X(CUresult, cuMemcpyDtoHAsync, (float *to, CUdeviceptr from, size_t n, CUstream s), (to, from, n, s)) \
  X(CUresult, cuMemsetD8Async, (CUdeviceptr p, unsigned char v, size_t n, CUstream s), (p, v, n, s)) \
  X(CUresult, cuStreamCreate, (CUstream *s), (s, CU_STREAM_NON_BLOCKING)) \
  X(CUresult, cuStreamDestroy, (CUstream s), (s)) \
  X(CUresult, cuStreamSynchronize, (CUstream s), (s)) \
  X(CUresult, cuStreamBeginCapture, (CUstream s), (s, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) \
  X(CUresult, cuStreamEndCapture, (CUstream s, CUgraph *g), (s, g)) \
  X(CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *e, CUgraph g), (e, g, 0)) \
  X(CUresult, cuGraphLaunch, (CUgraphExec e, CUstream s), (e, s)) \
  X(CUresult, cuGraphDestroy, (CUgraph g), (g)) \
  X(CUresult, cuGraphExecDestroy, (CUgraphExec e), (e))

// Pass is what the three passes over one batch share.
typedef struct {
  cudnnRNNDescriptor_t rnn;
  cudnnRNNDataDescriptor_t xDesc, yDesc;
  cudnnTensorDescriptor_t hDesc, cDesc;
  CUdeviceptr lengths, weights, work, reserve;
  size_t weightBytes, workBytes, reserveBytes;
} Pass;

// Arrays holds either values or their gradients.
typedef struct {
  CUdeviceptr x, y, hx, hy, cx, cy;
} Arrays;

#define CUDNN_CALLS(X) \
  X(size_t, cudnnGetVersion, (void), ()) \
  X(size_t, cudnnGetCudartVersion, (void), ()) \
  X(const char *, cudnnGetErrorString, (cudnnStatus_t s), (s)) \
  X(void, cudnnGetLastErrorString, (char *s, size_t n), (s, n)) \
  X(cudnnStatus_t, cudnnCreate, (cudnnHandle_t *h), (h)) \
  X(cudnnStatus_t, cudnnDestroy, (cudnnHandle_t h), (h)) \
  X(cudnnStatus_t, cudnnSetStream, (cudnnHandle_t h, CUstream s), (h, s)) \
  X(cudnnStatus_t, cudnnCreateDropoutDescriptor, (cudnnDropoutDescriptor_t *d), (d)) \
  X(cudnnStatus_t, cudnnSetDropoutDescriptor, (cudnnDropoutDescriptor_t d, cudnnHandle_t h), (d, h, 0, NULL, 0, 0)) \
  X(cudnnStatus_t, cudnnDestroyDropoutDescriptor, (cudnnDropoutDescriptor_t d), (d)) \
  X(cudnnStatus_t, cudnnCreateTensorDescriptor, (cudnnTensorDescriptor_t *d), (d)) \
  X(cudnnStatus_t, cudnnSetTensorNdDescriptor, (cudnnTensorDescriptor_t d, int n, int *dims, int *strides), \
    (d, CUDNN_DATA_FLOAT, n, dims, strides)) \
  X(cudnnStatus_t, cudnnGetTensorNdDescriptor, \
    (cudnnTensorDescriptor_t d, int room, cudnnDataType_t *t, int *n, int *dims, int *strides), (d, room, t, n, dims, strides)) \
  X(cudnnStatus_t, cudnnDestroyTensorDescriptor, (cudnnTensorDescriptor_t d), (d)) \
  X(cudnnStatus_t, cudnnCreateRNNDataDescriptor, (cudnnRNNDataDescriptor_t *d), (d)) \
  X(cudnnStatus_t, cudnnSetRNNDataDescriptor, \
    (cudnnRNNDataDescriptor_t d, cudnnRNNDataLayout_t l, int steps, int batch, int width, int *lengths, float *fill), \
    (d, CUDNN_DATA_FLOAT, l, steps, batch, width, lengths, fill)) \
  X(cudnnStatus_t, cudnnDestroyRNNDataDescriptor, (cudnnRNNDataDescriptor_t d), (d)) \
  X(cudnnStatus_t, cudnnCreateRNNDescriptor, (cudnnRNNDescriptor_t *d), (d)) \
  X(cudnnStatus_t, cudnnSetRNNDescriptor_v8, \
    (cudnnRNNDescriptor_t d, cudnnRNNAlgo_t a, cudnnRNNBiasMode_t b, cudnnDirectionMode_t dir, cudnnMathType_t m, \
     int input, int hidden, int output, int layers, cudnnDropoutDescriptor_t dropout, unsigned flags), \
    (d, a, CUDNN_LSTM, b, dir, CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, m, input, hidden, output, layers, \
     dropout, flags)) \
  X(cudnnStatus_t, cudnnRNNSetClip_v9, (cudnnRNNDescriptor_t d, double clip), (d, CUDNN_RNN_CLIP_MINMAX, -clip, clip)) \
  X(cudnnStatus_t, cudnnBuildRNNDynamic, (cudnnHandle_t h, cudnnRNNDescriptor_t d, int batch), (h, d, batch)) \
  X(cudnnStatus_t, cudnnDestroyRNNDescriptor, (cudnnRNNDescriptor_t d), (d)) \
  X(cudnnStatus_t, cudnnGetRNNWeightSpaceSize, (cudnnHandle_t h, cudnnRNNDescriptor_t d, size_t *n), (h, d, n)) \
  X(cudnnStatus_t, cudnnGetRNNWeightParams, \
    (cudnnHandle_t h, cudnnRNNDescriptor_t d, int cell, size_t n, CUdeviceptr weights, int part, \
     cudnnTensorDescriptor_t mDesc, CUdeviceptr *m, cudnnTensorDescriptor_t bDesc, CUdeviceptr *b), \
    (h, d, cell, n, P(weights), part, mDesc, (void **)m, bDesc, (void **)b)) \
  X(cudnnStatus_t, cudnnGetRNNTempSpaceSizes, \
    (cudnnHandle_t h, cudnnRNNDescriptor_t d, cudnnForwardMode_t m, cudnnRNNDataDescriptor_t x, size_t *work, size_t *reserve), \
    (h, d, m, x, work, reserve)) \
  X(cudnnStatus_t, cudnnRNNForward, (cudnnHandle_t h, cudnnForwardMode_t m, Pass p, Arrays a), \
    (h, p.rnn, m, P(p.lengths), p.xDesc, P(a.x), p.yDesc, P(a.y), p.hDesc, P(a.hx), P(a.hy), p.cDesc, P(a.cx), P(a.cy), \
     p.weightBytes, P(p.weights), p.workBytes, P(p.work), p.reserveBytes, P(p.reserve))) \
  X(cudnnStatus_t, cudnnRNNBackwardData_v8, (cudnnHandle_t h, Pass p, Arrays a, Arrays d), \
    (h, p.rnn, P(p.lengths), p.yDesc, P(a.y), P(d.y), p.xDesc, P(d.x), p.hDesc, P(a.hx), P(d.hy), P(d.hx), p.cDesc, P(a.cx), \
     P(d.cy), P(d.cx), p.weightBytes, P(p.weights), p.workBytes, P(p.work), p.reserveBytes, P(p.reserve))) \
  X(cudnnStatus_t, cudnnRNNBackwardWeights_v8, (cudnnHandle_t h, Pass p, Arrays a, CUdeviceptr dw), \
    (h, p.rnn, CUDNN_WGRAD_MODE_ADD, P(p.lengths), p.xDesc, P(a.x), p.hDesc, P(a.hx), p.yDesc, P(a.y), p.weightBytes, P(dw), \
     p.workBytes, P(p.work), p.reserveBytes, P(p.reserve)))

#define DECLARE(result, name, parameters, arguments) result call_##name parameters;
DRIVER_CALLS(DECLARE)
CUDNN_CALLS(DECLARE)

// Each of these returns NULL, or what went wrong.
const char *open_library(const char *name);
const char *bind_driver(void);
const char *bind_cudnn(void);
const char *open_for_cudnn(const char *name);
