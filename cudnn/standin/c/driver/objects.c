// The register of everything that the program has made and not yet released.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

struct object *live_objects;
static uint64_t serial;

const char *kind_name(enum kind kind) {
  static const char *const names[] = {
      [DEVICE_ALLOCATION] = "device allocation",
      [PINNED_ALLOCATION] = "pinned allocation",
      [STREAM] = "stream",
      [GRAPH] = "graph",
      [GRAPH_EXEC] = "graph exec",
      [CONTEXT_RETAIN] = "context retain",
      [HANDLE] = "handle",
      [DROPOUT_DESCRIPTOR] = "dropout descriptor",
      [RNN_DESCRIPTOR] = "RNN descriptor",
      [DATA_DESCRIPTOR] = "RNN data descriptor",
      [TENSOR_DESCRIPTOR] = "tensor descriptor",
  };
  return names[kind];
}

char *fresh_addresses(size_t size) {
  static char *next;
  static size_t left;
  size_t page = getpagesize();
  size = (size + page - 1) / page * page + page; // the last page separates neighbours
  if (size > left) {
    left = size + (1UL << 30);
    next = mmap(NULL, left, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (next == MAP_FAILED) {
      perror("GPU stand-in: reserving addresses");
      abort();
    }
  }
  next += size;
  left -= size;
  return next - size;
}

// this_thread is unique for ever, which a pthread_t is not.
static uint64_t this_thread(void) {
  static __thread uint64_t id;
  if (!id) id = ++serial;
  return id;
}

struct object *standin_create(enum kind kind, void *key) {
  struct object *object = standin_zeroed(1, sizeof *object);
  object->kind = kind;
  object->key = key ? key : fresh_addresses(0);
  object->thread = this_thread();
  object->device = context_device();
  standin_revise(object);
  object->next = live_objects;
  return live_objects = object;
}

void standin_revise(struct object *object) { object->revision = ++serial; }

void standin_destroy(struct object *object) {
  struct object **link = &live_objects;
  while (*link != object) link = &(*link)->next;
  *link = object->next;
  free(object);
}

struct object *standin_find(enum kind kind, const void *key) {
  struct object *object = live_objects;
  while (object && (object->kind != kind || object->key != key)) object = object->next;
  if (!object) {
    standin_violation("%p is not a live %s", key, kind_name(kind));
    return NULL;
  }
  if (kind != STREAM && kind != HANDLE) return object;
  if (object->thread != this_thread()) {
    standin_violation("the %s was made by another thread", kind_name(kind));
    return NULL;
  }
  if (object->device != context_device()) {
    standin_violation("the context of the %s is not current", kind_name(kind));
    return NULL;
  }
  return object;
}
