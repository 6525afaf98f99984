#include "tools/cli/requests.h"

void tap_serve(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_fail(request, TOCSIN_ERROR_RUN, "tap is not supported yet");
}
