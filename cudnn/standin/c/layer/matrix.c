#include "matrix.h"

#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))

VECTORIZED void add_product(double *b, const double *a, const float *w, size_t rows, size_t n, size_t k) {
  // Four rows of w at a time; past the end, the last row stands in and its sum is dropped.
  for (size_t j = 0; j < n; j += 4) {
    const float *v[4];
    for (size_t u = 0; u < 4; u++) v[u] = w + (j + u < n ? j + u : n - 1) * k;
    for (size_t r = 0; r < rows; r++) {
      const double *x = a + r * k;
      double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
#pragma omp simd reduction(+ : s0, s1, s2, s3)
      for (size_t i = 0; i < k; i++) {
        s0 += x[i] * v[0][i];
        s1 += x[i] * v[1][i];
        s2 += x[i] * v[2][i];
        s3 += x[i] * v[3][i];
      }
      const double sums[] = {s0, s1, s2, s3};
      for (size_t u = 0; u < 4 && j + u < n; u++) b[r * n + j + u] += sums[u];
    }
  }
}

VECTORIZED void add_product_gradients(const double *db, const double *a, const float *w, double *da,
                                      double *dw, size_t rows, size_t n, size_t k) {
  for (size_t j = 0; j < n; j++) {
    for (size_t r = 0; r < rows; r++) {
      double d = db[r * n + j];
#pragma omp simd
      for (size_t i = 0; i < k; i++) {
        da[r * k + i] += d * w[j * k + i];
        dw[j * k + i] += d * a[r * k + i];
      }
    }
  }
}
