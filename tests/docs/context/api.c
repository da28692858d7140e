#include <assert.h>
#include <hipkiln/dlpack.h>
#include <stdio.h>

int main(void) {
  float values[] = {5, 5}, result[2] = {0};
  int64_t shape[] = {2};
  const DLTensor input = {values, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor output = {result, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor *x = &input, *y = &output;
  void* stream = NULL;
  hipkiln_context* context;
  assert(hipkiln_context_create("cpu", &context) == HIPKILN_OK);
  // @ hipkiln_call
  assert(result[0] == 0.5F && result[1] == 0.5F);
  hipkiln_context_destroy(context);
  return 0;
}
