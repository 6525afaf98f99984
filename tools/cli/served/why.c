#include "tools/cli/requests.h"

void why_serve(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_fail(request, TOCSIN_ERROR_RUN, "why is not supported yet");
}
