// Device and pinned memory. A device address is unreadable; its contents live elsewhere.
#include <sys/mman.h>

#include "driver.h"

// Poison is applied a chunk at a time, on first use, so a large workspace costs no time or memory.
enum { CHUNK = 1 << 16 };
// Four such bytes are a NaN, or the length -1.
enum { POISON = 0xff };

bool allocation_holds(const struct object *allocation, const void *address) {
  return (uintptr_t)address - (uintptr_t)allocation->key < allocation->allocation.size;
}

static struct object *allocation_of(struct buffer buffer) {
  enum kind kind = buffer.pinned ? PINNED_ALLOCATION : DEVICE_ALLOCATION;
  struct object *o = live_objects;
  while (o && (o->kind != kind || !allocation_holds(o, buffer.address))) o = o->next;
  return o;
}

static size_t offset_in(const struct object *allocation, struct buffer buffer) {
  return (uintptr_t)buffer.address - (uintptr_t)allocation->key;
}

bool standin_allocated(struct buffer buffer) {
  struct object *o = allocation_of(buffer);
  return o && buffer.size <= o->allocation.size - offset_in(o, buffer);
}

void *standin_contents(struct buffer buffer) {
  if (!buffer.address || buffer.pinned) return (void *)buffer.address;
  struct object *o = allocation_of(buffer);
  size_t start = offset_in(o, buffer);
  for (size_t i = start / CHUNK; i * CHUNK < start + buffer.size; i++) {
    if (o->allocation.stale[i]) memset(o->allocation.contents + i * CHUNK, POISON, CHUNK);
    o->allocation.stale[i] = false;
  }
  return o->allocation.contents + start;
}

void standin_poison(struct buffer buffer) {
  if (!buffer.address) return;
  struct object *o = allocation_of(buffer);
  for (size_t at = offset_in(o, buffer), end = at + buffer.size, size; at < end; at += size) {
    size = CHUNK - at % CHUNK;
    if (size > end - at) size = end - at;
    if (size == CHUNK)
      o->allocation.stale[at / CHUNK] = true;
    else
      memset(o->allocation.contents + at, POISON, size);
  }
}

static size_t free_bytes(void) {
  int64_t left = standin_settings.memory;
  for (struct object *o = live_objects; o; o = o->next)
    if (o->kind == DEVICE_ALLOCATION && o->device == context_device()) left -= o->allocation.size;
  return left > 0 ? left : 0;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  ENTER("cuMemGetInfo");
  TRY(admit_in_context(CUDA_ERROR_UNKNOWN));
  *available = free_bytes();
  *total = standin_settings.memory;
  return CUDA_SUCCESS;
}

static CUresult admit_allocation(size_t size) {
  TRY(admit_in_context(CUDA_ERROR_OUT_OF_MEMORY));
  TRY(standin_outside_capture());
  if (size) return CUDA_SUCCESS;
  standin_violation("the size is zero");
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  ENTER("cuMemAlloc");
  TRY(admit_allocation(size));
  if (size > free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  size_t chunks = (size + CHUNK - 1) / CHUNK;
  char *contents = malloc(chunks * CHUNK);
  if (!contents) return CUDA_ERROR_OUT_OF_MEMORY;
  struct object *o = standin_create(DEVICE_ALLOCATION, fresh_addresses(size));
  o->allocation.size = size;
  o->allocation.contents = contents;
  o->allocation.stale = memset(standin_zeroed(chunks, sizeof(bool)), true, chunks);
  *address = (CUdeviceptr)o->key;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags __attribute__((unused))) {
  ENTER("cuMemHostAlloc");
  TRY(admit_allocation(size));
  if (size > 4UL << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  char *memory = fresh_addresses(size);
  if (mprotect(memory, size, PROT_READ | PROT_WRITE)) return CUDA_ERROR_OUT_OF_MEMORY;
  standin_create(PINNED_ALLOCATION, memory)->allocation.size = size;
  *address = memset(memory, POISON, size);
  return CUDA_SUCCESS;
}

static CUresult release(enum kind kind, const void *address) {
  CUresult status = admit_in_context(CUDA_ERROR_UNKNOWN);
  if (!status) status = standin_outside_capture();
  struct object *o = standin_find(kind, address);
  if (!o) return CUDA_ERROR_INVALID_VALUE;
  const struct work *work = queued_use(o);
  if (work && !standin_sticky) standin_violation("a queued %s still uses the memory", work->call);
  if (kind == PINNED_ALLOCATION) {
    madvise(o->key, o->allocation.size, MADV_DONTNEED);
    mprotect(o->key, o->allocation.size, PROT_NONE);
  }
  free(o->allocation.contents);
  free(o->allocation.stale);
  standin_destroy(o);
  return status;
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER("cuMemFree");
  return release(DEVICE_ALLOCATION, (void *)address);
}

CUresult cuMemFreeHost(void *address) {
  ENTER("cuMemFreeHost");
  return release(PINNED_ALLOCATION, address);
}
