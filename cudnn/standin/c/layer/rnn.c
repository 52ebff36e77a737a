// Questions about an RNN descriptor: its settings, sizes and weight offsets.
#include "layer.h"

cudnnStatus_t read_rnn(cudnnRNNDescriptor_t rnn, struct rnn_settings *s) {
  if (!standin_find(RNN_DESCRIPTOR, rnn)) return CUDNN_STATUS_BAD_PARAM;
  TRY(verdict(REAL(cudnnGetRNNDescriptor_v8)(rnn, &s->algorithm, &s->cell, &s->bias, &s->direction,
                                             &s->input_mode, &s->type, &s->precision, &s->math, &s->input,
                                             &s->hidden, &s->output, &s->layers, &s->dropout, &s->flags)));
  if (s->layers < 1) return MISUSE("the RNN descriptor is not set");
  if (s->dropout && !standin_find(DROPOUT_DESCRIPTOR, s->dropout)) return CUDNN_STATUS_BAD_PARAM;
  return CUDNN_STATUS_SUCCESS;
}

cudnnRNNDescriptor_t standard_twin(const struct rnn_settings *s) {
  static cudnnRNNDescriptor_t twin;
  if (!twin) REAL(cudnnCreateRNNDescriptor)(&twin);
  REAL(cudnnSetRNNDescriptor_v8)(twin, CUDNN_RNN_ALGO_STANDARD, s->cell, s->bias, s->direction,
                                 s->input_mode, s->type, s->precision, s->math, s->input, s->hidden,
                                 s->output, s->layers, s->dropout, s->flags);
  return twin;
}

static cudnnStatus_t admit_query(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, struct rnn_settings *s) {
  TRY(admit_with_handle(CUDNN_STATUS_INTERNAL_ERROR, handle, NULL));
  return read_rnn(rnn, s);
}

cudnnStatus_t cudnnBuildRNNDynamic(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int batch) {
  INTERCEPT(cudnnBuildRNNDynamic, handle, rnn, batch);
  struct rnn_settings settings;
  TRY(admit_query(handle, rnn, &settings));
  if (batch < 1) return MISUSE("the batch size is %d", batch);
  if (standin_outside_capture()) return CUDNN_STATUS_INTERNAL_ERROR;
  struct object *object = standin_find(RNN_DESCRIPTOR, rnn);
  if (settings.algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC) standin_revise(object);
  object->built_batch = batch;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, size_t *size) {
  INTERCEPT(cudnnGetRNNWeightSpaceSize, handle, rnn, size);
  TRY(admit_query(handle, rnn, &(struct rnn_settings){0}));
  return verdict(REAL(cudnnGetRNNWeightSpaceSize)(blank_handle(), rnn, size));
}

static void shift(void **address) {
  if (address && *address) *address = (float *)*address + 1;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int32_t pseudo_layer,
                                      size_t size, const void *weights, int32_t id,
                                      cudnnTensorDescriptor_t matrix, void **matrix_address,
                                      cudnnTensorDescriptor_t bias, void **bias_address) {
#define ARGUMENTS rnn, pseudo_layer, size, weights, id, matrix, matrix_address, bias, bias_address
  INTERCEPT(cudnnGetRNNWeightParams, handle, ARGUMENTS);
  TRY(admit_query(handle, rnn, &(struct rnn_settings){0}));
  if (matrix && !standin_find(TENSOR_DESCRIPTOR, matrix)) return CUDNN_STATUS_BAD_PARAM;
  if (bias && !standin_find(TENSOR_DESCRIPTOR, bias)) return CUDNN_STATUS_BAD_PARAM;
  TRY(verdict(REAL(cudnnGetRNNWeightParams)(blank_handle(), ARGUMENTS)));
#undef ARGUMENTS
  if (standin_settings.corruptions & CORRUPT_OFFSETS) {
    shift(matrix_address);
    shift(bias_address);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                        size_t *workspace, size_t *reserve) {
  INTERCEPT(cudnnGetRNNTempSpaceSizes, handle, rnn, mode, x, workspace, reserve);
  struct rnn_settings settings;
  TRY(admit_query(handle, rnn, &settings));
  if (!standin_find(DATA_DESCRIPTOR, x)) return CUDNN_STATUS_BAD_PARAM;
  return verdict_before_launch(REAL(cudnnGetRNNTempSpaceSizes)(blank_handle(), standard_twin(&settings),
                                                               mode, x, workspace, reserve));
}
