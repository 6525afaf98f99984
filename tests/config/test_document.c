#include "config/document.h"
#include "config/expand.h"
#include "config/findings.h"
#include "runtime/memory.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <stdlib.h>

SUITE(toml_document);

static document_t parse(arena_t *arena, const char *text) {
    document_t document = {.arena = arena, .name = "t.toml", .folder = scratch_path(".")};
    document_parse(&document, text_of(text));
    return document;
}

static const char *findings(const document_t *document) {
    buffer_t out = {0};
    findings_write(document, &out);
    const char *text = arena_string(document->arena, buffer_text(&out));
    buffer_free(&out);
    return text;
}

Test(toml_document, keys_keep_their_order_and_their_bytes) {
    arena_t arena = {0};
    document_t document = parse(&arena, "\xEF\xBB\xBFz = '日本'\r\n\"é\" = [1, true]\r\n[a.b]\r\nc = '''x\r\ny'''");
    const toml_t *items = document.root->items;
    cr_assert_eq(document.root->count, 3);
    cr_assert_str_eq(items[0].key, "z");
    cr_assert_eq(items[0].begin, 4);
    cr_assert_eq(items[0].end, 12);
    cr_assert_eq(items[1].key_at, 13);
    cr_assert_eq(items[1].items[1].kind, TOML_BOOLEAN);
    cr_assert_eq(items[1].items[1].begin, 24);
    cr_assert_str_eq(items[2].items[0].items[0].string.data, "x\ny");
    arena_free(&arena);
}

Test(toml_document, a_byte_of_a_string_is_found_whatever_its_quotes) {
    static const char *const texts[] = {
        "s = 'a\\n @ b'",
        "s = \"a\\n\\t\\\"\\\\ @ b\"",
        "s = \"\\u0041\\u00e9\\u65e5\\U0001F600 日本 @\"",
        "s = '''\na\\\n\t'b' @\n'''",
        "s = '''@'''",
        "s = \"\"\"\r\na \\  \r\n\r\n   b\\n\"\" \\\n  @\"\"\"",
        "s = \"\"\"\\\n  @\"\"\"",
        "s = \"\"\"\n\n\n@\"\"\"",
        "\"é日\" = '@'",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        arena_t arena = {0};
        document_t document = parse(&arena, texts[i]);
        const toml_t *string = &document.root->items[0];
        size_t at = document_locate_in_string(&document, string, strcspn(string->string.data, "@"));
        cr_assert_eq(at, strcspn(document.text.data, "@"), "%s", texts[i]);
        arena_free(&arena);
    }
}

Test(toml_document, the_end_of_a_string_is_just_after_its_last_word) {
    arena_t arena = {0};
    document_t document = parse(&arena, "s = '''\nSELECT\n\n'''");
    cr_assert_eq(document_locate_in_string(&document, &document.root->items[0], 8), 14);
    arena_free(&arena);
}

Test(toml_document, the_caret_allows_for_tabs_wide_characters_and_escapes) {
    arena_t arena = {0};
    document_t document = parse(&arena, "\ts = '日本\u202e @'\n");
    document.root->items[0].is_public = true;
    document_error(&document, strcspn(document.text.data, "@"), "here");
    cr_assert_str_eq(findings(&document), "t.toml:1:11: error: here\n"
                                          "      1 |     s = '日本\\u202e @'\n"
                                          "        |                     ^\n");
    arena_free(&arena);
}

Test(toml_document, a_syntax_error_quotes_only_a_line_known_to_be_no_secret) {
    static const char *const secret[] = {
        "token = hunter2",
        "mystery = \"hunter2",
        "[sinks.a.headers]\nname = \"hunter2",
        "[sinks.a]\nheaders.name = hunter2",
        "[sinks.a]\nheaders = {name = 'hunter2'",
        "[sinks.a]\ncommand = [\n'x',\n'hunter2' 'y']",
        "[sinks.a]\npassword = \"\"\"\nname = hunter2\\q\n\"\"\"",
        "[queries.a]\nsql = '''SELECT\n[sinks.b]\nurl = '''hunter2'''",
        "[sinks.a]\npath = \"https://example.com/hunter2",
        "hunter2",
        "pin = 22222222222222222222222 # hunter2",
    };
    arena_t arena = {0};
    for (size_t i = 0; i < COUNT_OF(secret); i++) {
        document_t document = parse(&arena, secret[i]);
        const char *text = findings(&document);
        cr_assert(strstr(text, "bad TOML") && !strstr(text, "hunter2") && !strstr(text, "2222"), "%s", text);
    }
    document_t document = parse(&arena, "[queries.a]\nsql = \"\"\"\nSELECT 'Failed password \\d'\n\"\"\"");
    const char *text = findings(&document);
    cr_assert(strstr(text, "3 | SELECT 'Failed password \\d'") && strstr(text, "single quotes"), "%s", text);
    arena_free(&arena);
}

Test(toml_document, endless_nesting_is_an_error) {
    static const size_t depths[] = {50, 7000, 100000};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        arena_t arena = {0};
        buffer_t text = {0};
        for (size_t part = 0; part < depths[i]; part++)
            buffer_append_string(&text, "a.");
        buffer_append_string(&text, "a = 1");
        cr_assert_eq(parse(&arena, buffer_string(&text)).error_count, 1);
        buffer_free(&text);
        arena_free(&arena);
    }
}

Test(toml_document, expansion_reads_variables_and_files_once) {
    arena_t arena = {0};
    document_t document = parse(&arena, "");
    setenv("FULL", "${EMPTY}", 1);
    setenv("EMPTY", "", 1);
    unsetenv("ABSENT");
    scratch_write("word", TEXT("w\r\n"));
    size_t at = 0;
    tocsin_error_t err;
    const char *text = "${FULL}|${EMPTY}|${EMPTY:-a}|${ABSENT:-}|${file:word}|$${FULL}|$5";
    cr_assert_str_eq(expand_string(&document, text, &at, &err), "${EMPTY}||a||w|${FULL}|$5");

    static const char *const bad[] = {"ab${ABSENT}", "ab${", "ab${}", "ab${A B}", "ab${file:none}", "ab${A:-${B}}"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_null(expand_string(&document, bad[i], &at, &err), "%s", bad[i]);
        cr_assert_eq(at, 2);
    }
    arena_free(&arena);
}
