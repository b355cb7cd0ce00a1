/* Overrides Duktape's configuration: integer arithmetic where it can, and fewer features. */
#undef DUK_USE_BASE64_SUPPORT
#undef DUK_USE_BUFFEROBJECT_SUPPORT
#undef DUK_USE_BYTECODE_DUMP_SUPPORT
#undef DUK_USE_CBOR_BUILTIN
#undef DUK_USE_CBOR_SUPPORT
#undef DUK_USE_COROUTINE_SUPPORT
#undef DUK_USE_DATE_BUILTIN
#undef DUK_USE_DUKTAPE_BUILTIN
#undef DUK_USE_ENCODING_BUILTINS
#undef DUK_USE_ES6_PROXY
#undef DUK_USE_ES7_EXP_OPERATOR
#undef DUK_USE_FAST_REFCOUNT_DEFAULT
#undef DUK_USE_HEX_SUPPORT
#undef DUK_USE_JC
#undef DUK_USE_JX
#undef DUK_USE_MATH_BUILTIN
#undef DUK_USE_PERFORMANCE_BUILTIN
#undef DUK_USE_REFERENCE_COUNTING
#undef DUK_USE_DOUBLE_LINKED_HEAP
#undef DUK_USE_REFLECT_BUILTIN
#undef DUK_USE_SYMBOL_BUILTIN
#undef DUK_USE_AUGMENT_ERROR_CREATE
#undef DUK_USE_AUGMENT_ERROR_THROW
#undef DUK_USE_ERRCREATE
#undef DUK_USE_ERRTHROW
#undef DUK_USE_PC2LINE
#undef DUK_USE_TRACEBACKS
#undef DUK_USE_VERBOSE_ERRORS
#undef DUK_USE_VERBOSE_EXECUTOR_ERRORS
#undef DUK_USE_VOLUNTARY_GC
#undef DUK_USE_EXEC_REGCONST_OPTIMIZE
#undef DUK_USE_DATE_NOW_TIME
#undef DUK_USE_DATE_TZO_GMTIME
#undef DUK_USE_LITCACHE_SIZE
#define DUK_ALWAYS_INLINE
#define DUK_USE_FASTINT
#define DUK_USE_EXEC_PREFER_SIZE
#define DUK_USE_DATE_GET_NOW(context) 0
#define DUK_USE_DATE_GET_LOCAL_TZOFFSET(time) 0

/* Doubles are classified by their bits, since the referee has no `fclass`. */
#include "soft_double.h"
#define magnitude(x) (bits_of(x) << 1)
#define INFINITE (2047ull << 53)
#define DUK_FABS __builtin_fabs
#define DUK_ISFINITE(x) (magnitude(x) < INFINITE)
#define DUK_ISINF(x) (magnitude(x) == INFINITE)
#define DUK_ISNAN(x) (magnitude(x) > INFINITE)
#define DUK_SIGNBIT(x) (int)(bits_of(x) >> 63)
#define DUK_FPCLASSIFY(x) (DUK_ISNAN(x) ? FP_NAN : DUK_ISINF(x) ? FP_INFINITE : magnitude(x) ? FP_NORMAL : FP_ZERO)

/* The script throws nothing. */
#define DUK_SETJMP(buffer) 0
#define DUK_LONGJMP(buffer) abort()

#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_NOFLOAT
#define STB_SPRINTF_NOUNALIGNED
#include <stb/stb_sprintf.h>
#define DUK_SPRINTF stbsp_sprintf
#define DUK_SNPRINTF stbsp_snprintf
#define DUK_VSNPRINTF stbsp_vsnprintf
