#include "tools/lib/call.h"

#include "include/tocsin.h"
#include "runtime/buffer.h"
#include "runtime/log.h"
#include "runtime/thread.h"

#include <stdlib.h>

// A key, since a thread's message must be freed when the thread ends.
static pthread_key_t message_key;
static bool has_key;

static void make_key(void) {
    has_key = pthread_key_create(&message_key, free) == 0;
}

static bool can_keep_messages(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    return has_key;
}

const char *tocsin_message(void) {
    if (!can_keep_messages())
        return "the process has no thread-specific key left to keep the reason in";
    const char *message = pthread_getspecific(message_key);
    return message ? message : "";
}

const char *tocsin_version(void) {
    return TOCSIN_VERSION;
}

void tocsin_free(char *text) {
    free(text);
}

tocsin_code_t call_fail(tocsin_code_t code, const char *format, ...) {
    if (!can_keep_messages())
        return code;
    buffer_t message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    buffer_append_char(&message, '\0');
    char *earlier = pthread_getspecific(message_key);
    free(pthread_setspecific(message_key, message.data) == 0 ? earlier : message.data);
    return code;
}

tocsin_code_t call_fail_with(const tocsin_error_t *err) {
    return call_fail(err->code, "%s", err->message);
}

tocsin_code_t call_fail_for_null(const char *function) {
    return call_fail(TOCSIN_ERROR_USAGE, "%s was given NULL for an argument that it needs", function);
}

tocsin_code_t call_check_may_wait(const char *function) {
    if (!thread_is_ours() && !log_is_in_handler())
        return TOCSIN_OK;
    return call_fail(TOCSIN_ERROR_USAGE, "%s cannot be called from a callback, where it could wait for itself",
                     function);
}
