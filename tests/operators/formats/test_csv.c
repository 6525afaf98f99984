#include "tests/operators/formats/transcript.h"

#include "runtime/memory.h"

SUITE(format_csv);

static const setup_t table = {.format = &csv_format, .schema = "host STRING, load DOUBLE"};

Test(format_csv, files_as_people_save_them_give_the_same_rows) {
    const char *rows = "{\"host\":\"café\",\"load\":1.5}\n{\"host\":\"b\",\"load\":null}\n";
    CHECK(table, "host,load\ncafé,1.5\nb,\n", rows);
    CHECK(table, "\xef\xbb\xbfLOAD,x,Host\r\n1.5,,café\r\n\r\n,,\r\n,1,b", rows);
    CHECK(table, "host,load\rcaf\xe9,1.5\rb\r", rows);
    CHECK(table, "Load, by machine\n\n \"host\" , load \n \"café\" , 1.5 \nb ,\n", rows);
    CHECK(table, "sep=;\nhost;load\ncafé;1,5\nb;\n", rows);
    CHECK(table, "host\tload\ncafé\t1.5\t\nhost\tload\nb\t\n", rows);
    setup_t given = table;
    given.keys.delimiter = ":";
    CHECK(given, "host:load\ncafé:1.5\nb:\n", rows);
}

Test(format_csv, quotes_keep_delimiters_newlines_and_spaces) {
    CHECK(table, "host,load\n\" a,\r\n\"\"b\"\"\",1\n\"\",\"\"\n5\",2\n",
          "{\"host\":\" a,\\r\\n\\\""
          "b\\\"\",\"load\":1.0}\n{\"host\":\"\",\"load\":null}\n{\"host\":\"5\\\"\",\"load\":2.0}\n");
}

Test(format_csv, thousands_are_never_taken_for_decimals) {
    setup_t setup = {.format = &csv_format, .schema = "x DOUBLE, n INT"};
    CHECK(setup, "x;n\n1.234,5;1\n1,234.5;1\n1;1.000\n", "{\"x\":1234.5,\"n\":1}\nbad: *\nbad: *thousands*\n");
}

Test(format_csv, a_header_that_lacks_a_column_makes_the_input_unusable) {
    CHECK(table, "host,lod\na,1\n", "unusable: *lacks the column 'load'; the header is: host,lod\n");
    CHECK(table, "a,1\nb,2\n", "unusable: *columns 'host', 'load'*\n");
    CHECK(table, "\n\n", "");
}

Test(format_csv, a_bad_row_spares_its_neighbours) {
    CHECK(table, "host,load\na,x\na,1,2\n\"a\"b,1\nc,3\n",
          "bad: column 'load'*\nbad: *3 cells, not 2*\nbad: *closing quote\n{\"host\":\"c\",\"load\":3.0}\n");
}

Test(format_csv, an_unclosed_quote_costs_one_line) {
    const char *rows = "bad: *not closed*\n{\"host\":\"b\",\"load\":2.0}\n";
    CHECK(table, "host,load\n\"a,1\nb,2\n", rows);
    CHECK(table, "host,load\n\"a,1\n\"b\",2\n", rows);
    CHECK(table, "host,load\n\"a,1\nb,1\nb,2\nb,3\nb,4\nb,5\nb,6\nb,7\nb,8\n5\",9\n",
          "bad: *not closed\n*\n*\n*\n*\n*\n*\n*\n*\n*9.0}\n");
}

Test(format_csv, skipping_passes_a_quoted_cell_but_not_the_rows_after_an_open_quote) {
    void *decoder = transcript_decoder(transcript_reading(table));
    transcript_feed(table, decoder, TEXT("host,load\n"), 100);
    cr_expect_eq(transcript_skipped(&csv_format, decoder, TEXT("\"a\nb\nc\",1\nd,2\n"), 3), 10);
    cr_expect_eq(transcript_skipped(&csv_format, decoder, TEXT("\"a,1\nd,2\n"), 100), 5);
}

Test(format_csv, the_header_survives_a_checkpoint) {
    void *first = transcript_decoder(transcript_reading(table)),
         *second = transcript_decoder(transcript_reading(table));
    buffer_t saved = {0};
    transcript_feed(table, first, TEXT("load;host\n"), 100);
    csv_format.decoder_save(first, &saved);
    cr_assert(csv_format.decoder_load(second, buffer_text(&saved)));
    cr_expect_str_eq(transcript_feed(table, second, TEXT("1,5;a\n"), 100), "{\"host\":\"a\",\"load\":1.5}\n");
    buffer_free(&saved);
}

Test(format_csv, a_message_has_its_cells_in_the_order_of_the_schema) {
    cr_expect_str_eq(transcript_of_message(table, TEXT("a\t2\n")), "{\"host\":\"a\",\"load\":2.0}\n");
    cr_expect(strstr(transcript_of_message(table, TEXT("a,1\nb,2")), "more than one row"));
}

Test(format_csv, inference_finds_the_header_the_delimiter_and_the_types) {
    text_t sample = TEXT("Report;;;;;\nn;x;day;ok;zip;at\n1;1,5;14.03.2025;true;01234;2025-03-04 10:00\n"
                         "2;2;;FALSE;99999;2025-03-05\ncut");
    cr_expect_str_eq(transcript_infer(&csv_format, sample, false),
                     "n BIGINT, x DOUBLE, day DATE, ok BOOLEAN, zip STRING, at TIMESTAMP");
    cr_expect_str_eq(transcript_infer(&csv_format, TEXT("name\na\nb\n"), true), "name STRING");
}

Test(format_csv, output_keeps_formulas_as_text) {
    const schema_t *schema = transcript_reading(table)->schema;
    static const char *const cells[] = {"=1+1", " @x", "-5", "-2+3", "a\"b,c", "", "+SUM(1,2)"};
    buffer_t out = {0};
    csv_format.encode_header(schema, &out);
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        csv_format.encode(schema, (value_t[]){value_text(text_of(cells[i])), i ? VALUE_NULL : value_real(-1)}, &out);
    cr_expect_str_eq(buffer_string(&out),
                     "host,load\n'=1+1,-1.0\n\"' @x\",\n-5,\n'-2+3,\n\"a\"\"b,c\",\n\"\",\n\"'+SUM(1,2)\",\n");
    buffer_free(&out);
}

Test(format_csv, the_csv_spectrum_reads_as_its_json) {
    static const char *const names[] = {"comma_in_quotes",
                                        "empty",
                                        "empty_crlf",
                                        "escaped_quotes",
                                        "json",
                                        "newlines",
                                        "newlines_crlf",
                                        "quotes_and_newlines",
                                        "simple",
                                        "simple_crlf",
                                        "utf8"};
    arena_t *arena = transcript_arena();
    const char *folder = transcript_data_path("csv-spectrum");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        text_t json = transcript_read_file(arena_printf(arena, "%s/json/%s.json", folder, names[i]));
        const char *schema = transcript_infer(&json_format, json, true);
        transcript_check((setup_t){.format = &csv_format, .schema = schema},
                         transcript_read_file(arena_printf(arena, "%s/csvs/%s.csv", folder, names[i])),
                         transcript_of((setup_t){.format = &json_format, .schema = schema}, json));
    }
}
