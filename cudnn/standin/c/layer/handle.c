// Handles, which the real library cannot make without a device.
#include "layer.h"

static cudnnStatus_t admit_on_device(cudnnStatus_t injected) {
  TRY(admit(injected));
  if (standin_sticky) return failure(CUDNN_STATUS_EXECUTION_FAILED, "the device failed earlier");
  return standin_context() ? CUDNN_STATUS_NOT_INITIALIZED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t admit_with_handle(cudnnStatus_t injected, cudnnHandle_t handle, struct object **found) {
  TRY(admit_on_device(injected));
  struct object *object = standin_find(HANDLE, handle);
  if (found) *found = object;
  return object ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  INTERCEPT(cudnnCreate, handle);
  TRY(admit_on_device(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED));
  if (standin_outside_capture()) return CUDNN_STATUS_INTERNAL_ERROR;
  *handle = standin_create(HANDLE, NULL)->key;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  INTERCEPT(cudnnDestroy, handle);
  cudnnStatus_t status = admit_on_device(CUDNN_STATUS_INTERNAL_ERROR);
  struct object *object = standin_find(HANDLE, handle);
  if (!object) return CUDNN_STATUS_BAD_PARAM;
  if (!status && standin_outside_capture()) status = CUDNN_STATUS_INTERNAL_ERROR;
  standin_destroy(object);
  return status;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  INTERCEPT(cudnnSetStream, handle, stream);
  struct object *object;
  TRY(admit_with_handle(CUDNN_STATUS_INTERNAL_ERROR, handle, &object));
  if (!standin_find(STREAM, stream)) return CUDNN_STATUS_BAD_PARAM;
  object->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}
