// A job is a forward or backward call, from its checks to its turn on the stream.
#pragma once

#include "layer.h"
#include "lstm.h"

// The roles of a job's buffers.
enum role { LENGTHS, X, Y, HX, CX, HY, CY, DX, DY, DHX, DCX, DHY, DCY, WEIGHTS, WORKSPACE, RESERVE, ROLES };
_Static_assert((int)ROLES <= (int)MAX_BUFFERS, "work has too few buffers");

#define BIT(role) (1u << (role))

// The arguments of a call.
struct call {
  cudnnHandle_t handle;
  cudnnRNNDescriptor_t rnn;
  cudnnRNNDataDescriptor_t x, y;
  cudnnTensorDescriptor_t h, c;
  const void *addresses[ROLES];
  size_t weights_size, workspace_size, reserve_size;
  unsigned required, written; // sets of roles
  bool training;
  void (*run)(const struct work *);

  // Filled in by admit_call.
  struct rnn_settings settings;
  CUstream stream;
  uint64_t revisions[MAX_DESCRIPTORS];
};

// A job holds all that it needs of the descriptors, which may change before it runs.
struct job {
  struct work work;
  struct shape shape;
  cudnnRNNDataLayout_t layout;
  size_t weights; // how many; their buffer may be larger
  float fill;     // of the padding of y
  bool training, persistent;
  unsigned written;
  struct offsets offsets[]; // followed by the lengths
};

static inline int *job_lengths(const struct job *job) {
  return (int *)(job->offsets + job->shape.layers * job->shape.directions);
}

static inline bool buffers_overlap(struct buffer a, struct buffer b) {
  uintptr_t p = (uintptr_t)a.address, q = (uintptr_t)b.address;
  return p && q && p < q + b.size && q < p + a.size;
}

// job.c
// admit_call traces the call and checks that its objects are live, so that the real library may see them.
cudnnStatus_t admit_call(struct call *);
// submit_call applies the rules that the real library misses, and queues the job.
cudnnStatus_t submit_call(const struct call *);

// run.c
void run_forward(const struct work *);
void run_backward_data(const struct work *);
void run_backward_weights(const struct work *);

// signals.c
// The buffers that hold a set of signals.
struct roles {
  enum role sequences, h, c;
};

struct signals load_signals(const struct job *, struct roles);
// store_signals adds the error to every value, and frees the signals.
void store_signals(const struct job *, struct roles, struct signals, double error);
bool padding_is_zero(const struct job *, enum role);

// reserve.c
// A record is what the layer remembers, in place of the reserve's contents, of a training forward.
struct record {
  struct record *next;
  struct buffer reserve;
  uint64_t digests[ROLES]; // of the forward's buffers
  uint64_t shape_digest;
  struct tape *tape;       // until the data pass
  double *dweights;        // from the data pass until the weights pass
};

void record_forward(const struct job *, struct tape *);
// find_record returns the record of the job's forward if the reserve and the given roles are
// unchanged since. Otherwise it records a violation and returns null.
struct record *find_record(const struct job *, unsigned unchanged);
