/* Ends with 0 if kiln keeps to IEEE 754, whatever flags the user's project has. It compares bits,
 * since it may itself be built with -ffast-math. */

#include <kiln/kiln.h>
#include <stdio.h>

#define ONE 0x3f800000U
#define NOT_A_NUMBER 0x7fc00000U
#define INFINITE 0x7f800000U

/* A kernel from one f32 to another. */
static const struct {
  const char* text;
  uint32_t x;
  uint32_t expected;
} cases[] = {
    {"f32(isnan(x))", NOT_A_NUMBER, ONE},
    {"f32(x != x)", NOT_A_NUMBER, ONE},
    {"f32(isinf(x))", INFINITE, ONE},
    {"f32(isnan(maximum(x, 0)))", NOT_A_NUMBER, ONE},
    {"f32(i32(x))", NOT_A_NUMBER, 0},
    {"round(x)", 0x3fc00000U, 0x40000000U},
    {"x * x - 1", 0x3f800800U, 0x3a000000U}, /* An fma would keep the last 2^-24. */
    {"x + x", 1, 2},
    /* These are folded when the kernel is compiled. */
    {"x * isnan(f32(inf) - f32(inf))", ONE, ONE},
    {"x * (nan != nan)", ONE, ONE},
    {"x * (f32(1e-45) + f32(1e-45))", ONE, 2},
    {"x + 0.0", 0x80000000U, 0},
};

static int is_right(const char* text, uint32_t x, uint32_t expected, const char* target) {
  uint32_t y = 0;
  const DLTensor input = {&x, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, NULL, NULL, 0};
  const DLTensor output = {&y, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, NULL, NULL, 0};
  const kiln_argument arguments[] = {kiln_tensor(&input), kiln_tensor(&output)};
  const kiln_options options = {sizeof options, 1, target, NULL};
  kiln_kernel* kernel = NULL;
  const int ran = kiln_compile(text, &options, &kernel) == KILN_OK &&
                  kiln_call(kernel, arguments, 2) == KILN_OK;
  kiln_kernel_free(kernel);
  if (ran && y == expected) return 1;
  fprintf(stderr, "%s gave %#x, not %#x %s\n", text, y, expected, ran ? "" : kiln_last_error());
  return 0;
}

int main(void) {
  int right = 1;
  for (size_t at = 0; at < sizeof cases / sizeof cases[0]; ++at) {
    right &= is_right(cases[at].text, cases[at].x, cases[at].expected, "fallback");
    right &= is_right(cases[at].text, cases[at].x, cases[at].expected, NULL);
  }
#ifndef __FAST_MATH__
  volatile float tiny = 1e-45F;
  if (tiny + tiny == 0) {
    fputs("loading kiln made this process flush subnormals to zero\n", stderr);
    right = 0;
  }
#endif
  return !right;
}
