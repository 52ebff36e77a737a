// The real cuDNN: opening it, its versions, and its verdicts.
#include <dlfcn.h>
#include <stdio.h>

#include "layer.h"

static __thread char last_error[512];

void *real_symbol(const char *name) {
  static void *library;
  if (!library) library = dlopen("libcudnn.so.9", RTLD_NOW);
  void *symbol = library ? dlsym(library, name) : NULL;
  if (!symbol) {
    fprintf(stderr, "GPU stand-in: %s\n", dlerror());
    abort();
  }
  return symbol;
}

// cuDNN 9.10.2 accepts zeroed memory as a handle. That is not documented, hence the pinned version.
cudnnHandle_t blank_handle(void) {
  // Launchers for padded batches divide by this field, which seems to count the multiprocessors.
  enum { DIVISOR = 0x1c / sizeof(int) };
  static int *fields;
  if (!fields) {
    fields = standin_zeroed(1, 1 << 20);
    fields[DIVISOR] = 6;
  }
  return (cudnnHandle_t)fields;
}

cudnnStatus_t failure(cudnnStatus_t status, const char *reason) {
  snprintf(last_error, sizeof last_error, "%s", reason);
  return status;
}

cudnnStatus_t verdict(cudnnStatus_t status) {
  if (!status) return status;
  REAL(cudnnGetLastErrorString)(last_error, sizeof last_error);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM)
    standin_violation("cuDNN returned %s: %.*s", REAL(cudnnGetErrorString)(status),
                      (int)strcspn(last_error, "\n"), last_error);
  return status;
}

cudnnStatus_t verdict_before_launch(cudnnStatus_t status) {
  if (verdict(status) < CUDNN_STATUS_INTERNAL_ERROR) return status;
  last_error[0] = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t admit(cudnnStatus_t injected) {
  if (!standin_trace()) return CUDNN_STATUS_SUCCESS;
  return failure(standin_sticky ? CUDNN_STATUS_EXECUTION_FAILED : injected, "injected failure");
}

void cudnnGetLastErrorString(char *message, size_t size) {
  ENTER(__func__);
  if (standin_nested()) {
    REAL(cudnnGetLastErrorString)(message, size);
    return;
  }
  snprintf(message, size, "%s", last_error);
  last_error[0] = 0;
}

size_t cudnnGetVersion(void) {
  INTERCEPT(cudnnGetVersion);
  size_t version = standin_settings.cudnn_version;
  return version ? version : REAL(cudnnGetVersion)();
}

size_t cudnnGetCudartVersion(void) {
  INTERCEPT(cudnnGetCudartVersion);
  size_t version = standin_settings.cudart_version;
  return version ? version : REAL(cudnnGetCudartVersion)();
}
