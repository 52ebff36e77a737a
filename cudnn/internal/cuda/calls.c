//go:build cuda && cgo && linux

#define _GNU_SOURCE
#include "calls.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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

// open_for_cudnn opens a library that cuDNN's LSTM needs, from cuDNN's own search path, which
// may be longer than ours. If another library has taken the LSTM over, its needs are its own.
const char *open_for_cudnn(const char *name) {
  if (dlsym(dlopen("libcudnn.so.9", RTLD_LAZY), "cudnnRNNForward") != bound_cudnnRNNForward) return NULL;
  void *lstm = dlopen("libcudnn_adv.so.9", RTLD_LAZY);
  Dl_serinfo size, *search;
  if (dlinfo(lstm, RTLD_DI_SERINFOSIZE, &size) == 0 && (search = malloc(size.dls_size))) {
    *search = size;
    unsigned folders = dlinfo(lstm, RTLD_DI_SERINFO, search) == 0 ? size.dls_cnt : 0;
    for (unsigned i = 0; i < folders; i++) {
      char path[PATH_MAX];
      snprintf(path, sizeof path, "%s/%s", search->dls_serpath[i].dls_name, name);
      if (!open_library(path)) break;
    }
    free(search);
  }
  return open_library(name);
}
