/* hipkiln's C API. docs/api.md is its manual, and <hipkiln/dlpack.h> adds DLPack tensors.
 *
 * Every function is safe from many threads. Handles may be destroyed in any order, and destroying NULL does
 * nothing. A stream is a hipStream_t or a cudaStream_t, and NULL is the default stream. */
#ifndef HIPKILN_HIPKILN_H
#define HIPKILN_HIPKILN_H

#include <hipkiln/export.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hipkiln_status {
  HIPKILN_OK = 0,
  HIPKILN_SPEC_ERROR = 1, /* A spec or an argument is wrong. */
  HIPKILN_COMPILE_ERROR = 2,
  HIPKILN_DEVICE_ERROR = 3,
  HIPKILN_FILE_ERROR = 4,
  HIPKILN_OUT_OF_MEMORY = 5, /* On the host. */
  HIPKILN_INTERNAL_ERROR = 6,
  HIPKILN_INDEX_ERROR = 7 /* An index from data is out of range. On a GPU, an earlier launch met it. */
} hipkiln_status;

typedef enum hipkiln_dtype {
  HIPKILN_NO_DTYPE = 0, /* Unset, or one that hipkiln lacks. */
  HIPKILN_F64 = 1,
  HIPKILN_F32 = 2,
  HIPKILN_F16 = 3,
  HIPKILN_BF16 = 4,
  HIPKILN_I64 = 5,
  HIPKILN_I32 = 6,
  HIPKILN_I16 = 7,
  HIPKILN_I8 = 8,
  HIPKILN_U32 = 9,
  HIPKILN_U16 = 10,
  HIPKILN_U8 = 11,
  HIPKILN_BOOL = 12,
  HIPKILN_F8E4M3 = 13,
  HIPKILN_F8E5M2 = 14,
  HIPKILN_F8E4M3FNUZ = 15,
  HIPKILN_F8E5M2FNUZ = 16
} hipkiln_dtype;

typedef struct hipkiln_context hipkiln_context;
typedef struct hipkiln_plan hipkiln_plan;
typedef struct hipkiln_buffer hipkiln_buffer;

/* A view of the caller's memory, under the name that the op has for it. */
typedef struct hipkiln_tensor {
  const char* name;
  void* data; /* Element 0. */
  hipkiln_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements. NULL is dense row-major. */
  int32_t device_type;    /* DLPack's, to be checked against the context. 0 checks nothing. */
  int32_t device_id;
} hipkiln_tensor;

/* A tensor of a plan, with everything inferred. Its pointers live as long as the plan. */
typedef struct hipkiln_layout {
  const char* name;
  hipkiln_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;
  int64_t offset;      /* In elements, from the buffer's start to element 0. */
  size_t buffer_bytes; /* From the buffer's start to the end of its last element. */
  int32_t alignment;
  int32_t is_output;
} hipkiln_layout;

/* A new value for one of a plan's scalars. */
typedef struct hipkiln_scalar {
  const char* name;
  double real;
  int64_t integer; /* In place of `real`, if `is_integer` isn't 0. */
  int32_t is_integer;
} hipkiln_scalar;

/* "0.2.0": the version of the library that is loaded. */
HIPKILN_API const char* hipkiln_version(void);

/* The message of this thread's last failure. It lasts until the next one. */
HIPKILN_API const char* hipkiln_last_error(void);

/* The dtype for the fields of a DLDataType, or HIPKILN_NO_DTYPE. */
HIPKILN_API hipkiln_dtype hipkiln_dlpack_dtype(int code, int bits, int lanes);

/* `device` is "auto" or NULL, "hip[:N]", "cuda[:N]", "cpu", "sim:TARGET" or "reference". */
HIPKILN_API hipkiln_status hipkiln_context_create(const char* device, hipkiln_context** context);
HIPKILN_API void hipkiln_context_destroy(hipkiln_context* context);
/* "cuda:0". It lives as long as the context. */
HIPKILN_API const char* hipkiln_context_device(const hipkiln_context* context);
HIPKILN_API hipkiln_status hipkiln_synchronize(const hipkiln_context* context, void* stream);
/* Frees the workspaces that hipkiln_call keeps. Unless `of_graphs` is 0, it also lets go of what captured
 * calls use, whose graphs must then never be replayed. */
HIPKILN_API hipkiln_status hipkiln_free_workspaces(const hipkiln_context* context, int of_graphs);

/* Runs an op, and prepares it on first use. `spec` is a spec as JSON, whose tensors take their dtype and
 * layout from `tensors`: {"op": "reduce", "fn": "sum", "axes": [0]}. It may give an output's alpha and beta.
 * An output that isn't among `tensors` is dropped. */
HIPKILN_API hipkiln_status hipkiln_call(const hipkiln_context* context, const char* spec,
                                        const hipkiln_tensor* tensors, size_t count, void* stream);

/* Plans a whole spec, given as JSON, and loads its kernels. */
HIPKILN_API hipkiln_status hipkiln_prepare(const hipkiln_context* context, const char* spec,
                                           hipkiln_plan** plan);
HIPKILN_API void hipkiln_plan_destroy(hipkiln_plan* plan);
HIPKILN_API size_t hipkiln_plan_workspace_bytes(const hipkiln_plan* plan);
HIPKILN_API size_t hipkiln_plan_tensor_count(const hipkiln_plan* plan);
/* The inputs and then the outputs, each in the op's documented order, or for a fused program in the spec's.
 */
HIPKILN_API hipkiln_status hipkiln_plan_tensor(const hipkiln_plan* plan, size_t index,
                                               hipkiln_layout* layout);

/* Queues the plan's kernels. `buffers` holds each buffer's start, in the plan's order. On a GPU this never
 * allocates, compiles, locks or waits, so it can be captured into a graph. */
HIPKILN_API hipkiln_status hipkiln_launch(const hipkiln_plan* plan, void* const* buffers, size_t count,
                                          void* workspace, size_t workspace_bytes, void* stream);
/* The same, with new values for some of the plan's scalars. */
HIPKILN_API hipkiln_status hipkiln_launch_with_scalars(const hipkiln_plan* plan, void* const* buffers,
                                                       size_t count, void* workspace, size_t workspace_bytes,
                                                       void* stream, const hipkiln_scalar* scalars,
                                                       size_t scalar_count);

/* Memory on the context's device, for callers that have none of their own. The copies wait for the device. */
HIPKILN_API hipkiln_status hipkiln_buffer_create(const hipkiln_context* context, size_t bytes,
                                                 hipkiln_buffer** buffer);
HIPKILN_API void hipkiln_buffer_destroy(hipkiln_buffer* buffer);
HIPKILN_API void* hipkiln_buffer_data(const hipkiln_buffer* buffer);
HIPKILN_API hipkiln_status hipkiln_buffer_upload(const hipkiln_buffer* buffer, const void* from,
                                                 size_t bytes);
HIPKILN_API hipkiln_status hipkiln_buffer_download(const hipkiln_buffer* buffer, void* to, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
