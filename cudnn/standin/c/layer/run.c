// Running jobs when their stream is synchronized. A broken rule leaves NaN in the results,
// since a card would give wrong numbers and no error.
#include <time.h>

#include "job.h"

// CORRUPTION_ERROR is a few times what TF32 would cause.
static const double CORRUPTION_ERROR = 5e-3;

// begin poisons all that the job overwrites, and checks the lengths on the device.
static bool begin(const struct job *job) {
  const struct buffer *b = job->work.buffers;
  unsigned overwritten = (job->written & ~BIT(WEIGHTS)) | BIT(WORKSPACE);
  for (int role = 0; role < ROLES; role++)
    if (overwritten & BIT(role)) standin_poison(b[role]);
  const void *lengths = standin_contents(b[LENGTHS]);
  if (!lengths || !memcmp(lengths, job_lengths(job), b[LENGTHS].size)) return true;
  standin_violation("devSeqLengths of %s differs from the descriptor", job->work.call);
  return false;
}

static struct lstm lstm_of(const struct job *job) {
  return (struct lstm){job->shape, job_lengths(job), job->offsets, standin_contents(job->work.buffers[WEIGHTS])};
}

static double forward_error(const struct job *job) {
  unsigned fitting = CORRUPT_RESULTS | (job->persistent ? CORRUPT_PERSISTENT : 0) |
                     (job->work.replayed ? CORRUPT_GRAPHS : 0);
  return standin_settings.corruptions & fitting ? CORRUPTION_ERROR : 0;
}

void run_forward(const struct work *work) {
  const struct job *job = (const struct job *)work;
  if (!begin(job)) return;
  struct lstm lstm = lstm_of(job);
  struct signals signals = load_signals(job, (struct roles){X, HX, CX});
  struct tape *tape = lstm_forward(&lstm, &signals, job->training);
  store_signals(job, (struct roles){Y, HY, CY}, signals, forward_error(job));
  if (tape) record_forward(job, tape);
  int64_t delay = job->persistent ? 0 : standin_settings.standard_delay_ns;
  struct timespec left = {delay / 1000000000, delay % 1000000000};
  while (delay > 0 && nanosleep(&left, &left)) continue;
}

// backward_record returns the record of the forward, if the job may go ahead.
static struct record *backward_record(const struct job *job, enum role padded, unsigned unchanged) {
  if (!begin(job)) return NULL;
  if (padding_is_zero(job, padded)) return find_record(job, unchanged);
  standin_violation("the padding of %s in %s is not zero", job->work.buffers[padded].name, job->work.call);
  return NULL;
}

void run_backward_data(const struct work *work) {
  const struct job *job = (const struct job *)work;
  struct record *record = backward_record(job, DY, BIT(Y) | BIT(HX) | BIT(CX) | BIT(WEIGHTS));
  if (!record) return;
  if (!record->tape) {
    standin_violation("%s ran twice after one forward", work->call);
    return;
  }
  struct lstm lstm = lstm_of(job);
  struct signals signals = load_signals(job, (struct roles){DY, DHY, DCY});
  record->dweights = standin_zeroed(job->weights, sizeof(double));
  lstm_backward(&lstm, record->tape, &signals, record->dweights);
  store_signals(job, (struct roles){DX, DHX, DCX}, signals, 0);
  tape_free(record->tape);
  record->tape = NULL;
}

void run_backward_weights(const struct work *work) {
  const struct job *job = (const struct job *)work;
  struct record *record = backward_record(job, X, BIT(X) | BIT(Y) | BIT(HX));
  if (record && !record->dweights) standin_violation("%s needs a data pass of its own before it", work->call);
  if (!record || !record->dweights) {
    standin_poison(work->buffers[WEIGHTS]);
    return;
  }
  float *dweights = standin_contents(work->buffers[WEIGHTS]);
  for (size_t i = 0; i < job->weights; i++) dweights[i] += record->dweights[i];
  free(record->dweights);
  record->dweights = NULL;
}
