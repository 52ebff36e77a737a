// The forward and backward calls. The real library judges each one before it is queued.
#include "job.h"

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
                              const int32_t lengths[], cudnnRNNDataDescriptor_t x_data, const void *x,
                              cudnnRNNDataDescriptor_t y_data, void *y, cudnnTensorDescriptor_t h,
                              const void *hx, void *hy, cudnnTensorDescriptor_t c, const void *cx, void *cy,
                              size_t weights_size, const void *weights, size_t workspace_size,
                              void *workspace, size_t reserve_size, void *reserve) {
#define ARGUMENTS                                                                                  \
  mode, lengths, x_data, x, y_data, y, h, hx, hy, c, cx, cy, weights_size, weights,                \
      workspace_size, workspace, reserve_size, reserve
  INTERCEPT(cudnnRNNForward, handle, rnn, ARGUMENTS);
  struct call call = {
      handle, rnn, x_data, y_data, h, c,
      {[LENGTHS] = lengths, [X] = x, [Y] = y, [HX] = hx, [HY] = hy, [CX] = cx, [CY] = cy,
       [WEIGHTS] = weights, [WORKSPACE] = workspace, [RESERVE] = reserve},
      weights_size, workspace_size, reserve_size,
      .required = BIT(X) | BIT(Y) | BIT(WEIGHTS),
      .written = BIT(Y) | BIT(HY) | BIT(CY),
      .training = mode == CUDNN_FWD_MODE_TRAINING,
      .run = run_forward,
  };
  TRY(admit_call(&call));
  TRY(verdict_before_launch(REAL(cudnnRNNForward)(blank_handle(), standard_twin(&call.settings), ARGUMENTS)));
  return submit_call(&call);
#undef ARGUMENTS
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, const int32_t lengths[],
                                      cudnnRNNDataDescriptor_t y_data, const void *y, const void *dy,
                                      cudnnRNNDataDescriptor_t x_data, void *dx, cudnnTensorDescriptor_t h,
                                      const void *hx, const void *dhy, void *dhx, cudnnTensorDescriptor_t c,
                                      const void *cx, const void *dcy, void *dcx, size_t weights_size,
                                      const void *weights, size_t workspace_size, void *workspace,
                                      size_t reserve_size, void *reserve) {
#define ARGUMENTS                                                                                  \
  lengths, y_data, y, dy, x_data, dx, h, hx, dhy, dhx, c, cx, dcy, dcx, weights_size, weights,     \
      workspace_size, workspace, reserve_size, reserve
  INTERCEPT(cudnnRNNBackwardData_v8, handle, rnn, ARGUMENTS);
  struct call call = {
      handle, rnn, x_data, y_data, h, c,
      {[LENGTHS] = lengths, [Y] = y, [DY] = dy, [DX] = dx, [HX] = hx, [DHY] = dhy, [DHX] = dhx, [CX] = cx,
       [DCY] = dcy, [DCX] = dcx, [WEIGHTS] = weights, [WORKSPACE] = workspace, [RESERVE] = reserve},
      weights_size, workspace_size, reserve_size,
      .required = BIT(Y) | BIT(DY) | BIT(DX) | BIT(WEIGHTS),
      .written = BIT(DX) | BIT(DHX) | BIT(DCX),
      .training = true,
      .run = run_backward_data,
  };
  TRY(admit_call(&call));
  TRY(verdict_before_launch(
      REAL(cudnnRNNBackwardData_v8)(blank_handle(), standard_twin(&call.settings), ARGUMENTS)));
  return submit_call(&call);
#undef ARGUMENTS
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnWgradMode_t mode,
                                         const int32_t lengths[], cudnnRNNDataDescriptor_t x_data,
                                         const void *x, cudnnTensorDescriptor_t h, const void *hx,
                                         cudnnRNNDataDescriptor_t y_data, const void *y, size_t weights_size,
                                         void *dweights, size_t workspace_size, void *workspace,
                                         size_t reserve_size, void *reserve) {
#define ARGUMENTS                                                                                  \
  mode, lengths, x_data, x, h, hx, y_data, y, weights_size, dweights, workspace_size, workspace,   \
      reserve_size, reserve
  INTERCEPT(cudnnRNNBackwardWeights_v8, handle, rnn, ARGUMENTS);
  struct call call = {
      handle, rnn, x_data, y_data, h, NULL,
      {[LENGTHS] = lengths, [X] = x, [HX] = hx, [Y] = y, [WEIGHTS] = dweights, [WORKSPACE] = workspace,
       [RESERVE] = reserve},
      weights_size, workspace_size, reserve_size,
      .required = BIT(X) | BIT(Y) | BIT(WEIGHTS),
      .written = BIT(WEIGHTS),
      .training = true,
      .run = run_backward_weights,
  };
  TRY(admit_call(&call));
  TRY(verdict_before_launch(
      REAL(cudnnRNNBackwardWeights_v8)(blank_handle(), standard_twin(&call.settings), ARGUMENTS)));
  return submit_call(&call);
#undef ARGUMENTS
}
