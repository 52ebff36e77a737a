// Moving values between device buffers, in cuDNN's layouts, and the arrays that the arithmetic uses.
#include <math.h>

#include "job.h"

// A cursor visits the rows of a batch of sequences, time-major.
struct cursor {
  const struct job *job;
  float *contents;
  size_t width;
  size_t visited, packed; // rows so far: all, and those that are not padding
  size_t dense;           // index of the row in [steps, batch, width]
  float *row;             // null for the padding of a packed batch
  bool padding;
};

static struct cursor rows_of(const struct job *job, enum role role) {
  const struct shape *s = &job->shape;
  return (struct cursor){
      .job = job,
      .contents = standin_contents(job->work.buffers[role]),
      .width = role == X || role == DX ? s->input : s->directions * s->output,
  };
}

static bool next_row(struct cursor *c) {
  const struct shape *s = &c->job->shape;
  size_t t = c->visited / s->batch, b = c->visited % s->batch;
  if (t == s->steps) return false;
  c->dense = c->visited++ * c->width;
  c->padding = t >= (size_t)job_lengths(c->job)[b];
  if (c->job->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED)
    c->row = c->padding ? NULL : c->contents + c->packed++ * c->width;
  else if (c->job->layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED)
    c->row = c->contents + (b * s->steps + t) * c->width;
  else
    c->row = c->contents + c->dense;
  return true;
}

bool padding_is_zero(const struct job *job, enum role role) {
  for (struct cursor c = rows_of(job, role); next_row(&c);)
    for (size_t i = 0; c.padding && c.row && i < c.width; i++)
      if (c.row[i] != 0) return false;
  return true;
}

static double *load_state(struct buffer buffer) {
  size_t count = buffer.size / sizeof(float);
  double *state = standin_zeroed(count, sizeof *state);
  const float *contents = standin_contents(buffer);
  for (size_t i = 0; contents && i < count; i++) state[i] = contents[i];
  return state;
}

static void store_state(struct buffer buffer, double *state, double error) {
  float *contents = standin_contents(buffer);
  for (size_t i = 0; contents && i < buffer.size / sizeof(float); i++) contents[i] = state[i] + error;
  free(state);
}

struct signals load_signals(const struct job *job, struct roles roles) {
  struct cursor c = rows_of(job, roles.sequences);
  double *sequences = standin_zeroed(job->shape.steps * job->shape.batch * c.width, sizeof(double));
  while (next_row(&c))
    for (size_t i = 0; !c.padding && i < c.width; i++) sequences[c.dense + i] = c.row[i];
  const struct buffer *b = job->work.buffers;
  return (struct signals){sequences, load_state(b[roles.h]), load_state(b[roles.c])};
}

void store_signals(const struct job *job, struct roles roles, struct signals signals, double error) {
  float fill = roles.sequences == Y ? job->fill : NAN;
  for (struct cursor c = rows_of(job, roles.sequences); next_row(&c);)
    for (size_t i = 0; c.row && i < c.width; i++)
      c.row[i] = c.padding ? fill : signals.sequences[c.dense + i] + error;
  free(signals.sequences);
  store_state(job->work.buffers[roles.h], signals.h, error);
  store_state(job->work.buffers[roles.c], signals.c, error);
}
