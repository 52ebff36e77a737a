#include "lstm.h"

#include <math.h>

#include "matrix.h"
#include "standin.h"

struct tape {
  size_t layers;
  struct layer_tape {
    double *input, *steps[2];
  } layer[];
};

// What one step of one direction read and computed. Each array is [batch, hidden] or narrower.
struct step {
  double *h, *c;        // before the step
  double *gate[GATES];  // after activation
  double *cell;         // the new c before clipping
  double *unprojected;  // the new h before projection
};

// One direction of one layer.
struct pass {
  const struct lstm *lstm;
  const struct offsets *offsets;
  size_t direction, width; // width of the input
  const double *input;
  double *steps;
  double *h, *c; // the running state, or its gradient
};

static double *doubles(size_t count) { return standin_zeroed(count, sizeof(double)); }

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double clip(const struct shape *s, double c) {
  return c < s->clip_low ? s->clip_low : c > s->clip_high ? s->clip_high : c;
}

static size_t step_size(const struct shape *s) { return (GATES + 4) * s->batch * s->hidden; }

static struct step step_at(const struct shape *s, double *steps, size_t t) {
  double *p = steps + t * step_size(s);
  size_t n = s->batch * s->hidden;
  return (struct step){p, p + n, {p + 2 * n, p + 3 * n, p + 4 * n, p + 5 * n}, p + 6 * n, p + 7 * n};
}

static size_t input_width(const struct shape *s, size_t layer) {
  return layer ? s->directions * s->output : s->input;
}

static struct pass pass_of(const struct lstm *lstm, size_t layer, size_t direction,
                           const struct layer_tape *tape, const struct signals *state) {
  const struct shape *s = &lstm->shape;
  size_t i = layer * s->directions + direction;
  return (struct pass){
      .lstm = lstm,
      .offsets = &lstm->offsets[i],
      .direction = direction,
      .width = input_width(s, layer),
      .input = tape->input,
      .steps = tape->steps[direction],
      .h = state->h + i * s->batch * s->output,
      .c = state->c + i * s->batch * s->hidden,
  };
}

static bool active(const struct pass *p, size_t t, size_t row) { return t < (size_t)p->lstm->lengths[row]; }

// output_at is the index in the layer's output of this direction's part of a row.
static size_t output_at(const struct pass *p, size_t t, size_t row) {
  const struct shape *s = &p->lstm->shape;
  return ((t * s->batch + row) * s->directions + p->direction) * s->output;
}

// add_part adds one matrix's product with a, and its bias, to b.
static void add_part(const struct pass *p, int part, double *b, const double *a, size_t n, size_t k) {
  const float *weights = p->lstm->weights;
  size_t batch = p->lstm->shape.batch;
  add_product(b, a, weights + p->offsets->matrix[part], batch, n, k);
  if (p->offsets->bias[part] == ABSENT) return;
  for (size_t row = 0; row < batch; row++)
    for (size_t j = 0; j < n; j++) b[row * n + j] += weights[p->offsets->bias[part] + j];
}

static void add_part_gradients(const struct pass *p, int part, const double *db, const double *a,
                               double *da, double *dweights, size_t n, size_t k) {
  ptrdiff_t matrix = p->offsets->matrix[part], bias = p->offsets->bias[part];
  size_t batch = p->lstm->shape.batch;
  add_product_gradients(db, a, p->lstm->weights + matrix, da, dweights + matrix, batch, n, k);
  if (bias == ABSENT) return;
  for (size_t row = 0; row < batch; row++)
    for (size_t j = 0; j < n; j++) dweights[bias + j] += db[row * n + j];
}

static void step_forward(const struct pass *p, size_t t, struct step step, double *output) {
  const struct shape *s = &p->lstm->shape;
  size_t B = s->batch, H = s->hidden, P = s->output;
  memset(step.h, 0, step_size(s) * sizeof(double));
  memcpy(step.h, p->h, B * P * sizeof(double));
  memcpy(step.c, p->c, B * H * sizeof(double));
  for (int g = 0; g < GATES; g++) {
    add_part(p, g, step.gate[g], p->input + t * B * p->width, H, p->width);
    add_part(p, GATES + g, step.gate[g], step.h, H, P);
  }
  for (size_t row = 0; row < B; row++) {
    if (!active(p, t, row)) continue;
    for (size_t j = row * H; j < (row + 1) * H; j++) {
      for (int g = 0; g < GATES; g++) step.gate[g][j] = (g == CELL_GATE ? tanh : sigmoid)(step.gate[g][j]);
      step.cell[j] = step.gate[FORGET_GATE][j] * step.c[j] + step.gate[INPUT_GATE][j] * step.gate[CELL_GATE][j];
      p->c[j] = clip(s, step.cell[j]);
      step.unprojected[j] = step.gate[OUTPUT_GATE][j] * tanh(p->c[j]);
    }
  }
  double *h = step.unprojected, *projected = NULL;
  if (P < H) add_part(p, PROJECTION, h = projected = doubles(B * P), step.unprojected, P, H);
  for (size_t row = 0; row < B; row++) {
    if (!active(p, t, row)) continue;
    memcpy(p->h + row * P, h + row * P, P * sizeof(double));
    memcpy(output + output_at(p, t, row), h + row * P, P * sizeof(double));
  }
  free(projected);
}

static void step_backward(const struct pass *p, size_t t, const double *doutput, double *dinput,
                          double *dweights) {
  const struct shape *s = &p->lstm->shape;
  size_t B = s->batch, H = s->hidden, P = s->output;
  double *scratch = doubles(step_size(s));
  // d holds the gradients of the step's arrays, except that d.h is that of the new h.
  struct step step = step_at(s, p->steps, t), d = step_at(s, scratch, 0);
  for (size_t row = 0; row < B; row++) {
    if (!active(p, t, row)) continue;
    for (size_t j = 0; j < P; j++) {
      d.h[row * P + j] = p->h[row * P + j] + doutput[output_at(p, t, row) + j];
      p->h[row * P + j] = 0;
    }
  }
  if (P < H)
    add_part_gradients(p, PROJECTION, d.h, step.unprojected, d.unprojected, dweights, P, H);
  else
    d.unprojected = d.h;
  for (size_t row = 0; row < B; row++) {
    if (!active(p, t, row)) continue;
    for (size_t j = row * H; j < (row + 1) * H; j++) {
      double i = step.gate[INPUT_GATE][j], f = step.gate[FORGET_GATE][j];
      double g = step.gate[CELL_GATE][j], o = step.gate[OUTPUT_GATE][j];
      double c = clip(s, step.cell[j]), squashed = tanh(c);
      double dc = c != step.cell[j] ? 0 : p->c[j] + d.unprojected[j] * o * (1 - squashed * squashed);
      d.gate[INPUT_GATE][j] = dc * g * i * (1 - i);
      d.gate[FORGET_GATE][j] = dc * step.c[j] * f * (1 - f);
      d.gate[CELL_GATE][j] = dc * i * (1 - g * g);
      d.gate[OUTPUT_GATE][j] = d.unprojected[j] * squashed * o * (1 - o);
      p->c[j] = dc * f;
    }
  }
  size_t at = t * B * p->width;
  for (int g = 0; g < GATES; g++) {
    add_part_gradients(p, g, d.gate[g], p->input + at, dinput + at, dweights, H, p->width);
    add_part_gradients(p, GATES + g, d.gate[g], step.h, p->h, dweights, H, P);
  }
  free(scratch);
}

struct tape *lstm_forward(const struct lstm *lstm, struct signals *signals, bool training) {
  const struct shape *s = &lstm->shape;
  struct tape *tape = standin_zeroed(1, sizeof *tape + s->layers * sizeof *tape->layer);
  tape->layers = s->layers;
  for (size_t layer = 0; layer < s->layers; layer++) {
    struct layer_tape *kept = &tape->layer[layer];
    kept->input = signals->sequences;
    signals->sequences = doubles(s->steps * s->batch * s->directions * s->output);
    for (size_t direction = 0; direction < s->directions; direction++) {
      kept->steps[direction] = doubles((training ? s->steps : 1) * step_size(s));
      struct pass pass = pass_of(lstm, layer, direction, kept, signals);
      for (size_t n = 0; n < s->steps; n++) {
        size_t t = direction ? s->steps - 1 - n : n;
        step_forward(&pass, t, step_at(s, pass.steps, training ? t : 0), signals->sequences);
      }
    }
  }
  if (training) return tape;
  tape_free(tape);
  return NULL;
}

void lstm_backward(const struct lstm *lstm, const struct tape *tape, struct signals *signals,
                   double *dweights) {
  const struct shape *s = &lstm->shape;
  for (size_t layer = s->layers; layer--;) {
    double *dinput = doubles(s->steps * s->batch * input_width(s, layer));
    for (size_t direction = 0; direction < s->directions; direction++) {
      struct pass pass = pass_of(lstm, layer, direction, &tape->layer[layer], signals);
      for (size_t n = 0; n < s->steps; n++)
        step_backward(&pass, direction ? n : s->steps - 1 - n, signals->sequences, dinput, dweights);
    }
    free(signals->sequences);
    signals->sequences = dinput;
  }
}

void tape_free(struct tape *tape) {
  for (size_t i = 0; i < tape->layers; i++) {
    free(tape->layer[i].input);
    free(tape->layer[i].steps[0]);
    free(tape->layer[i].steps[1]);
  }
  free(tape);
}
