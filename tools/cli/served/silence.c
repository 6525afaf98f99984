#include "tools/cli/requests.h"

void silence_serve(request_t *request, unpacker_t *arguments) {
    (void)arguments;
    request_fail(request, TOCSIN_ERROR_RUN, "silence is not supported yet");
}
