// What the files of the layer over the real cuDNN share.
#pragma once

#include <cudnn.h>

#include "standin.h"

// REAL is the real library's function of that name.
#define REAL(name)                                                                                 \
  ({                                                                                               \
    static __typeof__(name) *function_;                                                            \
    if (!function_) function_ = real_symbol(#name);                                                \
    function_;                                                                                     \
  })

// INTERCEPT begins a cuDNN function. Calls that the library makes to itself pass straight through.
#define INTERCEPT(name, ...)                                                                       \
  ENTER(#name);                                                                                    \
  if (standin_nested()) return REAL(name)(__VA_ARGS__)

// MISUSE records a violation and is the status that the call returns for it.
#define MISUSE(...) (standin_violation(__VA_ARGS__), CUDNN_STATUS_BAD_PARAM)

// real.c
void *real_symbol(const char *name);
// blank_handle is what the real library gets in place of a handle.
cudnnHandle_t blank_handle(void);
// failure returns the status and leaves the reason for cudnnGetLastErrorString.
cudnnStatus_t failure(cudnnStatus_t, const char *reason);
// verdict passes on what the real library said. A bad parameter is also a violation.
cudnnStatus_t verdict(cudnnStatus_t);
// verdict_before_launch is verdict for a call that goes on to fail for want of a device.
cudnnStatus_t verdict_before_launch(cudnnStatus_t);
// admit traces a call. It fails with the given status if the call is the one to fail.
cudnnStatus_t admit(cudnnStatus_t injected);

// handle.c
// admit_with_handle is admit for a call that needs a working device, and finds its handle.
cudnnStatus_t admit_with_handle(cudnnStatus_t injected, cudnnHandle_t, struct object **found);

// rnn.c
struct rnn_settings {
  cudnnRNNAlgo_t algorithm;
  cudnnRNNMode_t cell;
  cudnnRNNBiasMode_t bias;
  cudnnDirectionMode_t direction;
  cudnnRNNInputMode_t input_mode;
  cudnnDataType_t type, precision;
  cudnnMathType_t math;
  int32_t input, hidden, output, layers;
  cudnnDropoutDescriptor_t dropout;
  uint32_t flags;
};

cudnnStatus_t read_rnn(cudnnRNNDescriptor_t, struct rnn_settings *);
// standard_twin describes the same network with the standard algorithm, the only one whose calls
// the real library can judge without a device. It is valid until the next use.
cudnnRNNDescriptor_t standard_twin(const struct rnn_settings *);
