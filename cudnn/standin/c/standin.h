// What the fake driver shares with the cuDNN layer. One lock guards all of it.
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "control.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

// TRY returns a status that is not success.
#define TRY(call)                                                                                  \
  do {                                                                                             \
    __auto_type status_ = (call);                                                                  \
    if (status_) return status_;                                                                   \
  } while (0)

// Calls (calls.c).

// ENTER holds the lock until the function returns, and names the call in traces and violations.
#define ENTER(name)                                                                                \
  __attribute__((cleanup(standin_leave))) const char *outer_call_ = standin_enter(name)

const char *standin_enter(const char *name);
void standin_leave(const char **outer_call);
// standin_nested tells whether the real cuDNN, rather than the program, made this call.
bool standin_nested(void);
// standin_trace records the call, and tells whether it is the one to fail.
bool standin_trace(void);
void standin_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
// standin_zeroed is calloc that aborts rather than fail.
void *standin_zeroed(size_t count, size_t size);

extern struct settings standin_settings;
// standin_sticky is set by an error that lasts until the next reset.
extern bool standin_sticky;

// Objects (objects.c).

enum kind {
  DEVICE_ALLOCATION,
  PINNED_ALLOCATION,
  STREAM,
  GRAPH,
  GRAPH_EXEC,
  CONTEXT_RETAIN,
  HANDLE,
  DROPOUT_DESCRIPTOR,
  RNN_DESCRIPTOR,
  DATA_DESCRIPTOR,
  TENSOR_DESCRIPTOR,
};

// An object is anything that the program must release.
struct object {
  struct object *next;
  enum kind kind;
  void *key;         // what the program holds
  uint64_t revision; // unique among all objects; renewed when a descriptor is set
  uint64_t thread;   // its creator
  int device;
  union {
    struct {
      size_t size;
      char *contents;
      bool *stale; // for each chunk: to be poisoned before its next use
    } allocation;
    struct {
      struct work *first, *last;
    } queue;          // of a stream, graph or graph exec
    CUstream stream;  // of a handle
    int built_batch;  // of an RNN descriptor, by cudnnBuildRNNDynamic
    bool has_fill;    // of a data descriptor
  };
};

// standin_create registers an object under key or, if that is null, under an address never used before.
struct object *standin_create(enum kind, void *key);
void standin_destroy(struct object *);
void standin_revise(struct object *);
// standin_find returns the live object, or records a violation and returns null.
// A stream or handle is found only by the thread that made it.
struct object *standin_find(enum kind, const void *key);

// Contexts (context.c).

// standin_context checks that the device works and that this thread has a current context.
CUresult standin_context(void);

// Memory (memory.c).

struct buffer {
  const char *name;
  const void *address; // null: absent
  size_t size;
  bool pinned; // host memory
};

// standin_allocated tells whether the buffer lies inside one live allocation.
bool standin_allocated(struct buffer);
// standin_contents returns what an allocated buffer holds, or null for an absent one.
void *standin_contents(struct buffer);
// standin_poison fills a device buffer with NaN.
void standin_poison(struct buffer);

// Streams (stream.c, graph.c).

enum { MAX_BUFFERS = 16, MAX_DESCRIPTORS = 6 };

// Work is one queued operation. It begins a block of plain data, so a graph copies it bytewise.
struct work {
  struct work *next;
  size_t size; // of the block
  const char *call;
  void (*run)(const struct work *);
  struct buffer buffers[MAX_BUFFERS];
  uint64_t revisions[MAX_DESCRIPTORS]; // of the objects that must outlast a graph; 0: none
  bool replayed;
};

// standin_enqueue checks the buffers, then queues or captures a copy of the work.
CUresult standin_enqueue(CUstream, const struct work *);
// standin_outside_capture refuses a call that is forbidden while this thread captures.
CUresult standin_outside_capture(void);
