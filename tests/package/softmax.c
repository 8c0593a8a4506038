/* A user's program in C. It ends with 0 if a softmax was right. */

#include <kiln/kiln.h>
#include <stdio.h>

static int near(float value, float expected) {
  return value > expected - 1e-6F && value < expected + 1e-6F;
}

int main(void) {
  float x[] = {0, 1.09861229F}; /* log(3) */
  float y[] = {0, 0};
  int64_t shape[] = {2};
  const DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor output = {y, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const kiln_argument arguments[] = {kiln_tensor(&input), kiln_tensor(&output)};

  kiln_kernel* kernel = NULL;
  if (kiln_compile("softmax(x)", NULL, &kernel) != KILN_OK ||
      kiln_call(kernel, arguments, 2) != KILN_OK) {
    fprintf(stderr, "%s\n", kiln_last_error());
    return 1;
  }
  kiln_kernel_free(kernel);
  return near(y[0], 0.25F) && near(y[1], 0.75F) ? 0 : 1;
}
