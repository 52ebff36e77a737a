// Products of row-major matrices: a is [rows, k], w is [n, k], b is [rows, n].
#pragma once

#include <stddef.h>

// add_product adds a wᵀ to b.
void add_product(double *b, const double *a, const float *w, size_t rows, size_t n, size_t k);
// add_product_gradients adds db w to da, and dbᵀ a to dw.
void add_product_gradients(const double *db, const double *a, const float *w, double *da, double *dw,
                           size_t rows, size_t n, size_t k);
