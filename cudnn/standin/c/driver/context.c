// Devices and their primary contexts.
#include <stdio.h>

#include "driver.h"

enum { MAX_DEVICES = 64 };

static bool initialized;
static char contexts[MAX_DEVICES]; // a CUcontext points at its device's element
static __thread int current_device = -1;

int context_device(void) { return current_device; }

static struct object *find_retain(const void *context) {
  struct object *o = live_objects;
  while (o && (o->kind != CONTEXT_RETAIN || o->key != context)) o = o->next;
  return o;
}

CUresult standin_context(void) {
  if (standin_sticky) return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (current_device >= 0 && find_retain(&contexts[current_device])) return CUDA_SUCCESS;
  standin_violation("this thread has no current context");
  return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult admit_in_context(CUresult injected) {
  TRY(admit(injected));
  return standin_context();
}

static CUresult admit_initialized(void) {
  TRY(admit(CUDA_ERROR_UNKNOWN));
  if (initialized) return CUDA_SUCCESS;
  standin_violation("cuInit has not succeeded");
  return CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult admit_on_device(CUdevice device) {
  TRY(admit_initialized());
  bool exists = device >= 0 && device < standin_settings.devices && device < MAX_DEVICES;
  return exists ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuInit(unsigned flags) {
  ENTER("cuInit");
  TRY(admit(CUDA_ERROR_UNKNOWN));
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (standin_settings.devices < 1) return CUDA_ERROR_NO_DEVICE;
  initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  ENTER("cuDriverGetVersion");
  TRY(admit(CUDA_ERROR_UNKNOWN));
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER("cuDeviceGetCount");
  TRY(admit_initialized());
  *count = standin_settings.devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER("cuDeviceGet");
  TRY(admit_on_device(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  ENTER("cuDeviceGetName");
  TRY(admit_on_device(device));
  if (size < 1) return CUDA_ERROR_INVALID_VALUE;
  snprintf(name, size, "lstmrt stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  ENTER("cuDeviceGetAttribute");
  TRY(admit_on_device(device));
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    *value = standin_settings.major;
    return CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    *value = standin_settings.minor;
    return CUDA_SUCCESS;
  default:
    standin_violation("the stand-in lacks attribute %d", attribute);
    return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER("cuDevicePrimaryCtxRetain");
  TRY(admit_on_device(device));
  *context = standin_create(CONTEXT_RETAIN, &contexts[device])->key;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER("cuDevicePrimaryCtxRelease");
  CUresult status = admit_initialized();
  if (device < 0 || device >= MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  struct object *retain = standin_find(CONTEXT_RETAIN, &contexts[device]);
  if (!retain) return CUDA_ERROR_INVALID_CONTEXT;
  standin_destroy(retain);
  return status;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER("cuCtxSetCurrent");
  TRY(admit_initialized());
  if (context && !standin_find(CONTEXT_RETAIN, context)) return CUDA_ERROR_INVALID_CONTEXT;
  current_device = context ? (char *)context - contexts : -1;
  return CUDA_SUCCESS;
}
