// Descriptors. They are the real library's; the layer only keeps track of them.
#include "layer.h"

#define DEFINE_LIFETIME(Name, kind)                                                                \
  cudnnStatus_t cudnnCreate##Name(cudnn##Name##_t *descriptor) {                                   \
    INTERCEPT(cudnnCreate##Name, descriptor);                                                      \
    TRY(admit(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED));                                \
    TRY(verdict(REAL(cudnnCreate##Name)(descriptor)));                                             \
    standin_create(kind, *descriptor);                                                             \
    return CUDNN_STATUS_SUCCESS;                                                                   \
  }                                                                                                \
  cudnnStatus_t cudnnDestroy##Name(cudnn##Name##_t descriptor) {                                   \
    INTERCEPT(cudnnDestroy##Name, descriptor);                                                     \
    cudnnStatus_t status = admit(CUDNN_STATUS_INTERNAL_ERROR);                                     \
    if (!descriptor) return status;                                                                \
    struct object *object = standin_find(kind, descriptor);                                        \
    if (!object) return CUDNN_STATUS_BAD_PARAM;                                                    \
    standin_destroy(object);                                                                       \
    TRY(verdict(REAL(cudnnDestroy##Name)(descriptor)));                                            \
    return status;                                                                                 \
  }

DEFINE_LIFETIME(DropoutDescriptor, DROPOUT_DESCRIPTOR)
DEFINE_LIFETIME(RNNDescriptor, RNN_DESCRIPTOR)
DEFINE_LIFETIME(RNNDataDescriptor, DATA_DESCRIPTOR)
DEFINE_LIFETIME(TensorDescriptor, TENSOR_DESCRIPTOR)

// revise finds a descriptor that is about to change.
static struct object *revise(enum kind kind, const void *descriptor) {
  struct object *object = standin_find(kind, descriptor);
  if (object) standin_revise(object);
  return object;
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle,
                                        float probability, void *states, size_t size,
                                        unsigned long long seed) {
  INTERCEPT(cudnnSetDropoutDescriptor, descriptor, handle, probability, states, size, seed);
  TRY(admit_with_handle(CUDNN_STATUS_INTERNAL_ERROR, handle, NULL));
  if (!revise(DROPOUT_DESCRIPTOR, descriptor)) return CUDNN_STATUS_BAD_PARAM;
  if (probability != 0 || states) return MISUSE("the stand-in takes only probability 0 and no state");
  return verdict(REAL(cudnnSetDropoutDescriptor)(descriptor, blank_handle(), 0, NULL, size, seed));
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t algorithm,
                                       cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t input_mode,
                                       cudnnDataType_t type, cudnnDataType_t precision,
                                       cudnnMathType_t math, int32_t input, int32_t hidden,
                                       int32_t output, int32_t layers,
                                       cudnnDropoutDescriptor_t dropout, uint32_t flags) {
#define ARGUMENTS                                                                                  \
  rnn, algorithm, cell, bias, direction, input_mode, type, precision, math, input, hidden, output, \
      layers, dropout, flags
  INTERCEPT(cudnnSetRNNDescriptor_v8, ARGUMENTS);
  TRY(admit(CUDNN_STATUS_INTERNAL_ERROR));
  struct object *object = revise(RNN_DESCRIPTOR, rnn);
  if (!object || (dropout && !standin_find(DROPOUT_DESCRIPTOR, dropout))) return CUDNN_STATUS_BAD_PARAM;
  object->built_batch = 0;
  return verdict(REAL(cudnnSetRNNDescriptor_v8)(ARGUMENTS));
#undef ARGUMENTS
}

cudnnStatus_t cudnnRNNSetClip_v9(cudnnRNNDescriptor_t rnn, cudnnRNNClipMode_t mode, double low, double high) {
  INTERCEPT(cudnnRNNSetClip_v9, rnn, mode, low, high);
  TRY(admit(CUDNN_STATUS_INTERNAL_ERROR));
  if (!revise(RNN_DESCRIPTOR, rnn)) return CUDNN_STATUS_BAD_PARAM;
  return verdict(REAL(cudnnRNNSetClip_v9)(rnn, mode, low, high));
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                        cudnnRNNDataLayout_t layout, int steps, int batch, int width,
                                        const int lengths[], void *fill) {
  INTERCEPT(cudnnSetRNNDataDescriptor, data, type, layout, steps, batch, width, lengths, fill);
  TRY(admit(CUDNN_STATUS_INTERNAL_ERROR));
  struct object *object = revise(DATA_DESCRIPTOR, data);
  if (!object) return CUDNN_STATUS_BAD_PARAM;
  object->has_fill = fill;
  return verdict(REAL(cudnnSetRNNDataDescriptor)(data, type, layout, steps, batch, width, lengths, fill));
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank,
                                         const int sizes[], const int strides[]) {
  INTERCEPT(cudnnSetTensorNdDescriptor, tensor, type, rank, sizes, strides);
  TRY(admit(CUDNN_STATUS_INTERNAL_ERROR));
  if (!revise(TENSOR_DESCRIPTOR, tensor)) return CUDNN_STATUS_BAD_PARAM;
  return verdict(REAL(cudnnSetTensorNdDescriptor)(tensor, type, rank, sizes, strides));
}

cudnnStatus_t cudnnGetTensorNdDescriptor(const cudnnTensorDescriptor_t tensor, int room,
                                         cudnnDataType_t *type, int *rank, int sizes[], int strides[]) {
  INTERCEPT(cudnnGetTensorNdDescriptor, tensor, room, type, rank, sizes, strides);
  TRY(admit(CUDNN_STATUS_INTERNAL_ERROR));
  if (!standin_find(TENSOR_DESCRIPTOR, tensor)) return CUDNN_STATUS_BAD_PARAM;
  return verdict(REAL(cudnnGetTensorNdDescriptor)(tensor, room, type, rank, sizes, strides));
}
