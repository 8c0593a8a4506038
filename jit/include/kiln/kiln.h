/* kiln's C interface. No exception crosses it, and every function may be called from any thread.
 *
 * Each struct starts with its own size, which the caller sets, so that later releases can add
 * fields at the end. A field that is zero has its default. No struct ends in padding, where a
 * later field would find rubbish. */
#ifndef KILN_KILN_H
#define KILN_KILN_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifndef KILN_API
#define KILN_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_MAX_RANK 8
/* The type code of bool (with 8 bits), which DLPack calls kDLBool from its release 0.8 on. */
#define KILN_DL_BOOL 6

typedef enum kiln_status {
  KILN_OK = 0,
  KILN_ERROR_SYNTAX = 1,     /* The kernel's text does not parse. */
  KILN_ERROR_TYPE = 2,       /* An element type, or the number of arguments, does not suit. */
  KILN_ERROR_VALUE = 3,      /* A shape, stride, number, pointer or option does not suit. */
  KILN_ERROR_INDEX = 4,      /* An index or an axis is out of range. */
  KILN_ERROR_LIMIT = 5,      /* The kernel or an array is past one of kiln's limits. */
  KILN_ERROR_TARGET = 6,     /* This process cannot run the target, or its driver failed. */
  KILN_ERROR_MEMORY = 7,     /* An allocation failed. */
  KILN_ERROR_INTERNAL = 8,   /* A fault in kiln itself. */
  KILN_ERROR_MISMATCH = 9,   /* A prepared run was given another signature, or no data. */
  KILN_ERROR_OVERLAP = 10,   /* A prepared run was given arrays that overlap. */
  KILN_ERROR_WORKSPACE = 11, /* A prepared run was given too small a workspace. */
  KILN_ERROR_PART = 12,      /* A prepared run was given a stage or a part that is out of range. */
  KILN_ERROR_STOPPED = 13    /* The stop flag was set. The outputs are unspecified. */
} kiln_status;

/* What a status means, in static storage. */
KILN_API const char* kiln_status_message(kiln_status status);
/* The cause of this thread's last failure, until its next. Prepared runs leave it alone. */
KILN_API const char* kiln_last_error(void);
KILN_API const char* kiln_version(void);

/* Arguments */

enum { KILN_TENSOR = 0, KILN_REAL = 1, KILN_INTEGER = 2, KILN_BOOLEAN = 3 };

/* An array, or a plain number, which takes the type of the array that it meets. */
typedef struct kiln_argument {
  uint32_t size;
  uint32_t kind;
  const DLTensor* tensor;
  double real;
  int64_t integer; /* Also a boolean's value. */
  /* For each axis of an input: 0, or a number from 1 to 16 that makes its length dynamic. Axes
   * that must be equally long take the same number. */
  uint8_t dynamic[KILN_MAX_RANK];
  /* For a tensor on a GPU (kDLCUDA): the cudaStream_t or CUstream on which the call runs. All the
   * call's tensors must name the same device and stream. */
  void* stream;
} kiln_argument;

static inline kiln_argument kiln_tensor(const DLTensor* tensor) {
  const kiln_argument argument = {sizeof(kiln_argument), KILN_TENSOR, tensor, 0, 0, {0}, NULL};
  return argument;
}

static inline kiln_argument kiln_tensor_on_stream(const DLTensor* tensor, void* stream) {
  const kiln_argument argument = {sizeof(kiln_argument), KILN_TENSOR, tensor, 0, 0, {0}, stream};
  return argument;
}

static inline kiln_argument kiln_real(double value) {
  const kiln_argument argument = {sizeof(kiln_argument), KILN_REAL, NULL, value, 0, {0}, NULL};
  return argument;
}

static inline kiln_argument kiln_integer(int64_t value) {
  const kiln_argument argument = {sizeof(kiln_argument), KILN_INTEGER, NULL, 0, value, {0}, NULL};
  return argument;
}

/* Kernels */

typedef struct kiln_kernel kiln_kernel;

typedef struct kiln_options {
  uint32_t size;
  int32_t threads;      /* The most that a call may use, the caller's included. */
  const char* target;   /* "avx512", "avx2", "llvm", "fallback" or "cuda". */
  const char* accuracy; /* "precise", "fast" or "coarse". */
  int64_t offload;      /* 1 lets a call on host tensors run on a GPU if that should be faster. */
} kiln_options;

/* Parses `text`. `options` may be NULL. Code is made by the first call with each signature. */
KILN_API kiln_status kiln_compile(const char* text, const kiln_options* options,
                                  kiln_kernel** kernel);
KILN_API void kiln_kernel_free(kiln_kernel* kernel);

KILN_API size_t kiln_input_count(const kiln_kernel* kernel);
/* NULL if there is no such input. It lasts as long as the kernel. */
KILN_API const char* kiln_input_name(const kiln_kernel* kernel, size_t index);

typedef struct kiln_result {
  uint32_t size;
  int32_t ndim;
  DLDataType dtype;
  int64_t bytes;
  int64_t shape[KILN_MAX_RANK];
  int64_t strides[KILN_MAX_RANK]; /* The best packed layout, in elements. */
} kiln_result;

/* How many results these inputs give, and what each is. The tensors need no data. */
KILN_API kiln_status kiln_result_count(const kiln_kernel* kernel, const kiln_argument* inputs,
                                       size_t count, size_t* results);
KILN_API kiln_status kiln_describe_result(const kiln_kernel* kernel, const kiln_argument* inputs,
                                          size_t count, size_t index, kiln_result* result);

/* Takes the inputs, then a tensor for each result. Outputs may overlap inputs in any way. A call
 * that fails has written nothing, unless an index was out of range. */
KILN_API kiln_status kiln_call(const kiln_kernel* kernel, const kiln_argument* arguments,
                               size_t count);
/* The same, but it gives up soon after any thread or a signal handler sets `*stop` from 0 to 1.
 * Compiling is not cut short. `stop` may be NULL. */
KILN_API kiln_status kiln_call_until(const kiln_kernel* kernel, const kiln_argument* arguments,
                                     size_t count, const volatile uint8_t* stop);

/* Prepared kernels: a run allocates nothing, takes no lock and starts no thread. For tensors on a
 * GPU, the workspace is that device's memory too. */

typedef struct kiln_prepared kiln_prepared;

/* Compiles for one signature. The tensors need no data. If the arguments end after the inputs, the
 * outputs are as kiln_describe_result says. What it gives may outlive the kernel. */
KILN_API kiln_status kiln_prepare(const kiln_kernel* kernel, const kiln_argument* arguments,
                                  size_t count, kiln_prepared** prepared);
KILN_API void kiln_prepared_free(kiln_prepared* prepared);

KILN_API int kiln_stage_count(const kiln_prepared* prepared);
/* Enough for a run in up to `parts` parts, with dynamic axes no longer than they were prepared. */
KILN_API size_t kiln_workspace_bytes(const kiln_prepared* prepared, int parts);

/* Part `index` of `count` of one stage. All parts take the same arguments and workspace, and all of
 * one stage must finish before the next starts. */
typedef struct kiln_part {
  uint32_t size;
  int32_t stage;
  int32_t index;
  int32_t count;
} kiln_part;

/* Runs one part or, if `part` is NULL, everything, with the prepared shapes and strides. `data` has
 * the address of element 0 of each array, or for a plain number of a double, int64_t or bool. */
KILN_API kiln_status kiln_run(const kiln_prepared* prepared, const void* const* data, size_t count,
                              void* workspace, size_t workspace_bytes, const kiln_part* part);
/* The same for tensors, which may differ from the prepared ones in the lengths (from 1 up) of
 * dynamic axes and in the strides outside those. */
KILN_API kiln_status kiln_run_tensors(const kiln_prepared* prepared, const kiln_argument* arguments,
                                      size_t count, void* workspace, size_t workspace_bytes,
                                      const kiln_part* part);
/* The same two, with a stop flag as for kiln_call_until. They need a part. */
KILN_API kiln_status kiln_run_until(const kiln_prepared* prepared, const void* const* data,
                                    size_t count, void* workspace, size_t workspace_bytes,
                                    const kiln_part* part, const volatile uint8_t* stop);
KILN_API kiln_status kiln_run_tensors_until(const kiln_prepared* prepared,
                                            const kiln_argument* arguments, size_t count,
                                            void* workspace, size_t workspace_bytes,
                                            const kiln_part* part, const volatile uint8_t* stop);

/* The cache that all kernels share */

typedef struct kiln_cache_statistics {
  uint32_t size;
  uint64_t budget_bytes;
  uint64_t bytes;     /* Held now; never more than the budget. */
  uint64_t kernels;   /* Compiled signatures held now. */
  uint64_t compiles;  /* Since the process started. */
  uint64_t evictions; /* Compiled signatures dropped to keep within the budget. */
} kiln_cache_statistics;

KILN_API kiln_status kiln_get_cache_statistics(kiln_cache_statistics* statistics);
KILN_API void kiln_set_cache_budget(size_t bytes);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
