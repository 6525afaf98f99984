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

static const setup_t number = {.format = &csv_format, .schema = "x DOUBLE"};

#define X(value) "{\"x\":" #value "}\n"

Test(format_csv, numbers_are_read_as_spreadsheets_write_them) {
    CHECK(number, "x,y\n\"1,200\"\n\"-1,234,567.5\"\n3.125\n(12.5)\n12-\n−3\n1'200\nn/a\n#N/A\n-\n",
          X(1200.0) X(-1234567.5) X(3.125) X(-12.5) X(-12.0) X(-3.0) X(1200.0) X(null) X(null) X(null));
    CHECK(number,
          "x;y\n1,200\n1.234,5\n1 234,5\n1\xa0"
          "200\n1,5E-02\n1,250E+03\n",
          X(1.2) X(1234.5) X(1234.5) X(1200.0) X(0.015) X(1250.0));
    CHECK(number, "x,y\n\"1,5\"\n\"1,20,000\"\n1.2.3\n(-1)\n#DIV/0!\n",
          "bad: *set decimal*\nbad: *\nbad: *\nbad: *\nbad: *\n");
}

Test(format_csv, other_numbers_or_the_key_tell_thousands_from_decimals) {
    CHECK(number, "x;y\n1.200\n0,5\n1.200\n1,200\n", "bad: *'1.200'*set decimal*\n" X(0.5) X(1200.0) X(1.2));
    CHECK(number, "x;y\n0.5\n1.200\n1,200\n", X(0.5) X(1.2) X(1200.0));
    CHECK(number, "x;y\n0,5\n2.5\n1.200\n", X(0.5) X(2.5) "bad: *set decimal*\n");
    CHECK(number, "x\ty\n1.200\n1,200\n0,5\n1.200\n", X(1.2) "bad: *set decimal*\n" X(0.5) X(1200.0));
    CHECK(((setup_t){.format = &csv_format, .schema = "n INT, x DOUBLE"}), "n;x\n1.000;0,5\n",
          "{\"n\":1000,\"x\":0.5}\n");
    setup_t given = number;
    given.keys.decimal = 2;
    CHECK(given, "x,y\n1.200\n\"1,200\"\n1.5\n", X(1200.0) X(1.2) "bad: *decimal points*\n");
    given.keys.decimal = 1;
    CHECK(given, "x;y\n1.200\n1,200\n", X(1.2) X(1200.0));
}

Test(format_csv, units_and_totals_are_not_data) {
    const char *rows = "{\"host\":\"a\",\"load\":1.0}\n{\"host\":\"b\",\"load\":2.0}\n";
    CHECK(table, "Machine,Now\nhost,load\n,req/s\na,1\nb,2\nTotal,3\n", rows);
    CHECK(table, "```csv\nHost ,Lo_ad\n[name],[%]\na,1\nb,2\nGrand Total:,3\n```\n", rows);
    CHECK(number, "x\n1\nTotal\n", X(1.0));
}

Test(format_csv, a_header_may_have_two_rows) {
    setup_t setup = {.format = &csv_format, .schema = "host STRING, cpu_max INT, mem_max INT, min INT"};
    CHECK(setup, "Report\nHost;CPU;;Mem\r\n;min;max;max\r\na;1;2;3\n",
          "{\"host\":\"a\",\"cpu_max\":2,\"mem_max\":3,\"min\":1}\n");
    cr_expect_str_eq(transcript_infer(&csv_format, TEXT("Host,CPU,,Mem\n,min,max,max\na,1,2,3\n"), true),
                     "Host STRING, min BIGINT, `CPU max` BIGINT, `Mem max` BIGINT");
}

Test(format_csv, rows_that_only_resemble_units_or_totals_are_kept) {
    CHECK(table, "host,load\na,1\nb,2\nTotal,9\n", "*\n*\n{\"host\":\"Total\",\"load\":9.0}\n");
    CHECK(table, "host,load\na,1\nb,2\ntotal,3\n", "*\n*\n{\"host\":\"total\",\"load\":3.0}\n");
    CHECK(table, "host,load\na,-\nb,ms\n", "{\"host\":\"a\",\"load\":null}\nbad: *'ms'*\n");
    CHECK(number, "x\nerror\n", "bad: *'error'*\n");
}

Test(format_csv, a_spreadsheets_number_for_a_day_is_not_taken_for_1970) {
    setup_t setup = {.format = &csv_format, .schema = "t TIMESTAMP, d DATE"};
    CHECK(setup, "t,d\n45730.5,\n,45730\n", "bad: *spreadsheet*\nbad: *spreadsheet*\n");
    CHECK(setup, "t,d\n0,\n45730,\n", "*\n{\"t\":\"1970-01-01T12:42:10Z\",\"d\":null}\n");
    setup.keys.time_unit = 1;
    CHECK(setup, "t,d\n45730,\n", "{\"t\":\"1970-01-01T12:42:10Z\",\"d\":null}\n");
}

Test(format_csv, inference_sees_past_what_is_not_data) {
    static const char *const cases[][2] = {
        {"Where,,Now,\nday,host,n,x\n,,B,%\n2025-03-14,a,\"1,200\",n/a\n03/04/2025,b,3,(1.5)\nTotal,,1203,-1.5\n",
         "day DATE, host STRING, n BIGINT, x DOUBLE"},
        {"ip;n;x;version\n192.168.100.200;1.200;0,5;1.2.3\n", "ip STRING, n BIGINT, x DOUBLE, version STRING"},
        {"ids,phone\n\"1,2\",555 123 456\n", "ids STRING, phone STRING"},
        {"host,,team\na,x,web\nb,y,db\n", "host STRING, team STRING"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(transcript_infer(&csv_format, text_of(cases[i][0]), true), cases[i][1]);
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
