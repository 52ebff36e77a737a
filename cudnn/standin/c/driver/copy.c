// Asynchronous copies and fills.
#include "driver.h"

enum { TARGET, SOURCE };

struct fill {
  struct work work;
  unsigned char value;
};

static void run_copy(const struct work *work) {
  const struct buffer *b = work->buffers;
  memcpy(standin_contents(b[TARGET]), standin_contents(b[SOURCE]), b[TARGET].size);
}

static void run_fill(const struct work *work) {
  struct buffer target = work->buffers[TARGET];
  memset(standin_contents(target), ((const struct fill *)work)->value, target.size);
}

// submit queues work whose first count buffers are required.
static CUresult submit(CUstream stream, struct work *work, int count) {
  TRY(admit_in_context(CUDA_ERROR_UNKNOWN));
  if (!work->buffers[TARGET].size) return CUDA_SUCCESS;
  for (int i = 0; i < count; i++) {
    if (work->buffers[i].address) continue;
    standin_violation("%s is null", work->buffers[i].name);
    return CUDA_ERROR_INVALID_VALUE;
  }
  return standin_enqueue(stream, work);
}

static CUresult copy(void *target, const void *source, size_t size, bool to_host, CUstream stream) {
  struct work work = {
      .size = sizeof work,
      .run = run_copy,
      .buffers = {{"the target", target, size, to_host}, {"the source", source, size, !to_host}},
  };
  return submit(stream, &work, 2);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
  ENTER("cuMemcpyHtoDAsync");
  return copy((void *)target, source, size, false, stream);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream) {
  ENTER("cuMemcpyDtoHAsync");
  return copy(target, (void *)source, size, true, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t size, CUstream stream) {
  ENTER("cuMemsetD8Async");
  struct fill fill = {
      {.size = sizeof fill, .run = run_fill, .buffers = {{"the target", (void *)target, size, false}}},
      value,
  };
  return submit(stream, &fill.work, 1);
}
