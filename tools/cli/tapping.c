#include "tools/cli/tapping.h"

#include "tools/lib/view.h"

void tapping_start(client_t *client, const char *node, const char *where, int64_t limit) {
    buffer_t arguments = {0};
    view_request_pack(&(view_request_t){node, where, limit, VIEW_JSON}, &arguments);
    client_send(client, "tap", buffer_text(&arguments));
    buffer_free(&arguments);
}

client_status_t tapping_next(client_t *client, int64_t timeout, text_t *line, tocsin_error_t *err) {
    client_status_t status = client_next(client, timeout, line, err);
    while (status == CLIENT_ITEM && line->size && line->data[0] == VIEW_NOTE)
        status = client_next(client, 0, line, err);
    return status;
}
