/* A softmax over each row, through the C interface. */

#include <kiln/kiln.h>
#include <stdio.h>

int main(void) {
  /* The logarithms of 1, 2, 5 and of 1, 1, 2. */
  float scores[2][3] = {{0, 0.69314718F, 1.60943791F}, {0, 0, 0.69314718F}};
  const float expected[2][3] = {{0.125F, 0.25F, 0.625F}, {0.25F, 0.25F, 0.5F}};
  float shares[2][3];

  int64_t shape[] = {2, 3};
  const DLTensor x = {
      .data = scores, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  DLTensor y = x;
  y.data = shares;
  const kiln_argument arguments[] = {kiln_tensor(&x), kiln_tensor(&y)};

  kiln_kernel* kernel = NULL;
  kiln_status status = kiln_compile("softmax(x)", NULL, &kernel);
  if (status == KILN_OK) {
    status = kiln_call(kernel, arguments, 2);
    kiln_kernel_free(kernel);
  }
  if (status != KILN_OK) {
    fprintf(stderr, "kiln: %s\n", kiln_last_error());
    return 1;
  }

  for (int row = 0; row < 2; ++row) {
    printf("%.3f %.3f %.3f\n", shares[row][0], shares[row][1], shares[row][2]);
    for (int column = 0; column < 3; ++column) {
      const float error = shares[row][column] - expected[row][column];
      if (!(error > -1e-6F && error < 1e-6F)) return 1;
    }
  }
  return 0;
}
