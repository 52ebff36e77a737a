//go:build cuda

#define _GNU_SOURCE
#include "calls.h"

#include <dlfcn.h>

#define DEFINE(result, name, parameters, arguments) \
  static __typeof__(name) *bound_##name; \
  result call_##name parameters { return bound_##name arguments; }
DRIVER_CALLS(DEFINE)
CUDNN_CALLS(DEFINE)

const char *open_library(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_GLOBAL) ? NULL : dlerror(); }

// cuda.h renames calls by macro, and QUOTE sees the expanded name. The lookup is
// global, not in the library's own handle, so that a preloaded library can interpose.
#define QUOTE(name) #name
#define BIND(result, name, parameters, arguments) \
  if (!(bound_##name = dlsym(RTLD_DEFAULT, QUOTE(name)))) return "it lacks " QUOTE(name);

const char *bind_driver(void) {
  DRIVER_CALLS(BIND)
  return NULL;
}

const char *bind_cudnn(void) {
  CUDNN_CALLS(BIND)
  return NULL;
}
