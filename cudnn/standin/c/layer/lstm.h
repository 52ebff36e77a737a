// The arithmetic of an LSTM stack, in double. It knows nothing of CUDA.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Matrices and biases are numbered as in cuDNN: four gates on the input, four on h, the projection.
enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES, PROJECTION = 2 * GATES, PARTS };
enum { ABSENT = -1 };

// Offsets of one direction of one layer in the weight buffer, in elements.
struct offsets {
  ptrdiff_t matrix[PARTS], bias[PARTS];
};

struct shape {
  size_t input, hidden, output, layers, directions, steps, batch;
  double clip_low, clip_high;
};

struct lstm {
  struct shape shape;
  const int *lengths;
  const struct offsets *offsets; // [layers * directions]
  const float *weights;
};

// Sequences are [steps, batch, width] with zero padding; h and c are [layers * directions, batch, width].
struct signals {
  double *sequences, *h, *c;
};

// A tape is what the backward pass needs from the forward pass.
struct tape;

// lstm_forward turns x and the initial state into y and the final state, replacing the sequences
// with a new allocation. It returns a tape if training, else null.
struct tape *lstm_forward(const struct lstm *, struct signals *, bool training);
// lstm_backward likewise turns the gradients of the outputs into those of the inputs, and adds
// the gradient of the weights to dweights.
void lstm_backward(const struct lstm *, const struct tape *, struct signals *, double *dweights);
void tape_free(struct tape *);
