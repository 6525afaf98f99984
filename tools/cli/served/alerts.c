#include "tools/cli/requests.h"

void alerts_serve(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_fail(request, TOCSIN_ERROR_RUN, "alerts is not supported yet");
}
