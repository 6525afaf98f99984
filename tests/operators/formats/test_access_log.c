#include "tests/operators/formats/transcript.h"

SUITE(format_access_log);

extern const format_t access_log_format;

#define WHEN "[17/May/2015:10:05:03 +0200]"
#define REQUEST(line) "::1 - - " WHEN " \"" line "\" 400 0\n"

static setup_t logged(const char *schema) {
    return (setup_t){.format = &access_log_format, .schema = schema};
}

Test(format_access_log, combined_and_common_lines_fill_the_built_in_schema) {
    CHECK(logged(NULL),
          "192.0.2.1 - ann " WHEN " \"GET /a?b=1 HTTP/1.1\" 200 5000000000 \"http://r/\" \"A (x; y)\"\r\n\n"
          "h.example - - " WHEN " \"HEAD / HTTP/2.0\" 304 -",
          "{\"ts\":\"2015-05-17T08:05:03Z\",\"ip\":\"192.0.2.1\",\"user\":\"ann\",\"method\":\"GET\","
          "\"path\":\"/a?b=1\",\"protocol\":\"HTTP/1.1\",\"status\":200,\"bytes\":5000000000,"
          "\"referer\":\"http://r/\",\"agent\":\"A (x; y)\"}\n"
          "*\"user\":null,*\"status\":304,\"bytes\":null,\"referer\":null,\"agent\":null}\n");
}

Test(format_access_log, the_escapes_of_both_servers_are_undone) {
    CHECK(logged("referer STRING, agent STRING"),
          "::1 - - " WHEN " \"-\" 200 1 \"a\\\" \\\"b\\\\\" \"\\x22\\xc3\\xA9\\xe9\\t\\q\\x2\"\n",
          "{\"referer\":\"a\\\" \\\"b\\\\\",\"agent\":\"\\\"éé\\t\\\\q\\\\x2\"}\n");
}

Test(format_access_log, a_malformed_request_is_still_a_row) {
    CHECK(logged("method STRING, path STRING, protocol STRING"),
          REQUEST("-") REQUEST("") REQUEST("\\x16\\x03") REQUEST("GET /") REQUEST("GET /a b\"c HTTP/1.0")
              REQUEST("hello there"),
          "{\"method\":null,\"path\":null,\"protocol\":null}\n{\"method\":null,\"path\":null,\"protocol\":null}\n"
          "{\"method\":null,\"path\":\"\\u0016\\u0003\",\"protocol\":null}\n"
          "{\"method\":\"GET\",\"path\":\"/\",\"protocol\":null}\n"
          "{\"method\":\"GET\",\"path\":\"/a b\\\"c\",\"protocol\":\"HTTP/1.0\"}\n"
          "{\"method\":null,\"path\":\"hello there\",\"protocol\":null}\n");
}

Test(format_access_log, the_client_is_found_whatever_surrounds_it) {
    CHECK(logged("ip STRING, user STRING, extra STRING"),
          "www.example:443 192.0.2.1 - - " WHEN " \"-\" 200 1 \"-\" \"-\" \"x\" 0.2\n"
          "192.0.2.2, 10.0.0.1 - \"\" " WHEN " \"-\" 200 1 77\n"
          "192.0.2.3 - a [b] c " WHEN " \"-\" 401 1\n",
          "{\"ip\":\"192.0.2.1\",\"user\":null,\"extra\":\"\\\"x\\\" 0.2\"}\n"
          "{\"ip\":\"192.0.2.2\",\"user\":\"\",\"extra\":\"77\"}\n"
          "{\"ip\":\"192.0.2.3\",\"user\":\"a [b] c\",\"extra\":null}\n");
}

Test(format_access_log, stamps_in_one_minute_keep_their_seconds_and_zones) {
    CHECK(
        logged("ts TIMESTAMP"),
        REQUEST("-") "a - - [17/May/2015:10:05:59 +0200] \"-\" 200 1\na - - [17/May/2015:10:05:58 +0100] \"-\" 200 1\n"
                     "a - - [17/May/2015:10:05:61 +0100] \"-\" 200 1\na - - [2015-05-17T10:00:00Z] \"-\" 200 1\n",
        "*08:05:03Z\"}\n*08:05:59Z\"}\n*09:05:58Z\"}\nbad: column 'ts'*\n*10:00:00Z\"}\n");
}

Test(format_access_log, another_layout_is_a_dead_letter) {
    CHECK(logged("ip STRING"),
          "hello\nMar 4 10:00:00 h nginx: " REQUEST("-") "a - - " WHEN " \"GET /\na - - " WHEN " \"-\" ok 1\n"
                                                         "a - - " WHEN " \"-\" 200\na - - " WHEN
                                                         " \"-\" 200 1 \"-\" \"cut\na - - " WHEN
                                                         " \"-\" 200 1\r" REQUEST("-"),
          "bad: *no [time]*\nbad: *precedes*\nbad: *quote*\nbad: *status*\nbad: *size*\nbad: *quote*\n"
          "bad: *carriage return*\n");
    CHECK(logged("ip STRING"), "\x1b[32m" REQUEST("-"), "bad: *colour codes\n");
    const char *problem = NULL;
    cr_expect_null(transcript_try(logged("referrer STRING"), &problem));
    cr_expect(strstr(problem, "no column 'referrer'"), "%s", problem);
}

Test(format_access_log, nothing_that_a_client_sends_costs_the_row_or_moves_a_field) {
    for (int round = 0; round < 1500; round++) {
        buffer_t escaped = {0};
        text_t sent = transcript_mutate(TEXT("GET /a] \"b\" 200 HTTP/1.1"), "\"\\ []-,\r\n\xff");
        for (size_t i = 0; i < sent.size; i++) {
            unsigned char byte = (unsigned char)sent.data[i];
            bool is_special = byte == '"' || byte == '\\',
                 is_hex = byte < ' ' || byte > '~' || (is_special && round % 2);
            buffer_printf(&escaped, is_hex ? "\\x%02X" : is_special ? "\\%c" : "%c", byte);
        }
        const char *text = arena_take_string(transcript_arena(), &escaped);
        const char *line =
            arena_printf(transcript_arena(), "::1 - %s " WHEN " \"%s\" 401 7 \"%s\" \"%s\" 9", text, text, text, text);
        cr_assert_str_eq(transcript_of(logged("ip STRING, status INT, bytes INT, extra INT"), text_of(line)),
                         "{\"ip\":\"::1\",\"status\":401,\"bytes\":7,\"extra\":9}\n", "%s", line);
        const char *result = transcript_of(logged(NULL), transcript_mutate(text_of(line), "\"\\ [],x\xc3"));
        cr_assert(result[0] == '{' || strncmp(result, "bad: ", 5) == 0, "%s", result);
    }
}
