#include "tools/cli/requests.h"

void state_serve(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_fail(request, TOCSIN_ERROR_RUN, "state is not supported yet");
}
