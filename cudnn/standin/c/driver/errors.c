// Names and descriptions of the errors that the fake driver returns.
#include "driver.h"

#define ERROR(code, text) {code, #code, text}

static const struct error {
  CUresult code;
  const char *name, *text;
} errors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialized"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA device was found"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR(CUDA_ERROR_ILLEGAL_STATE, "the operation is not valid in this state"),
    ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the operation is not allowed during capture"),
    ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture"),
    ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static const struct error *find_error(CUresult code) {
  static const struct error none;
  for (size_t i = 0; i < COUNT(errors); i++)
    if (errors[i].code == code) return &errors[i];
  return &none;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  *name = find_error(code)->name;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
  *text = find_error(code)->text;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
