/* Scalar SQL functions of your own. */
#ifndef TOCSIN_FUNCTION_H
#define TOCSIN_FUNCTION_H

#include "base.h"
#include "value.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One call of a function. It is lent until the function returns, and only to its thread. */
typedef struct tocsin_call tocsin_call_t;

/* `args` are lent for the call, and have the declared types. The result is NULL unless it is set. It is called on
 * several threads at once, and perhaps more than once for a row or not at all, so it should have no effects. */
typedef void tocsin_function_fn(void *context, tocsin_call_t *call, const tocsin_value_t *args, size_t count);

enum {
    /* The same arguments always give the same result, so a call may be made early, while loading, or shared. */
    TOCSIN_FUNCTION_DETERMINISTIC = 1,
    /* It is called even if an argument is NULL. Otherwise the result is then NULL. */
    TOCSIN_FUNCTION_TAKES_NULLS = 2
};

/* Adds a function to each job of this set-up. `arguments` is in the DDL of a schema, as in "ip STRING, bits INT", or
 * empty, and `result` is one type. `flags` is a sum of those above. It hides any built-in function of that name. */
TOCSIN_API tocsin_code_t tocsin_setup_function(tocsin_setup_t *setup, const char *name, const char *arguments,
                                               const char *result, unsigned flags, tocsin_function_fn *function,
                                               void *context);

/* Checks the result and copies it at once. One that does not fit the declared type fails the call. */
TOCSIN_API void tocsin_call_return(tocsin_call_t *call, tocsin_value_t result);
/* Makes the row a dead letter with a copy of this message, whatever result is set. */
TOCSIN_API void tocsin_call_fail(tocsin_call_t *call, const char *message);

#ifdef __cplusplus
}
#endif

#endif
