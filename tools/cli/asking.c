#include "tools/cli/asking.h"

client_t *asking_begin(const arguments_t *arguments, buffer_t *more, tocsin_error_t *err) {
    buffer_t call = {0};
    pack_bool(&call, arguments_value(arguments, "json") != NULL);
    pack_array(&call, arguments->operands.count - 1);
    for (size_t i = 1; i < arguments->operands.count; i++)
        pack_bytes(&call, text_of(arguments->operands.items[i]));
    buffer_append_text(&call, buffer_text(more));
    client_t *client = client_open(arguments->operands.items[0], err);
    if (client)
        client_send(client, arguments->command->name, buffer_text(&call));
    buffer_free(&call);
    buffer_free(more);
    return client;
}

int asking_run(const arguments_t *arguments, buffer_t *more) {
    tocsin_error_t err;
    buffer_t answer = {0};
    client_t *client = asking_begin(arguments, more, &err);
    bool ok = client && client_gather(client, TIME_NEVER, &answer, &err) == CLIENT_DONE;
    client_destroy(&client);
    if (ok)
        return command_print(&answer, STATUS_OK);
    buffer_free(&answer);
    return command_fail_with(&err);
}
