// Stops the build if flags that strict_math.cmake could not undo would change results.

#include <cfloat>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || FLT_EVAL_METHOD != 0 || \
    (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0)
#error "kiln needs IEEE 754 arithmetic: build it without -ffast-math, -mfpmath=387 and their like"
#endif

// Clang has no macro for the other parts of -ffast-math, but it refuses this pragma under them.
#if defined(__clang__) && defined(__x86_64__)
#pragma float_control(except, on)  // kiln needs IEEE 754 arithmetic: build it without -ffast-math.
#endif
