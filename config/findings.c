#include "config/findings.h"

#include "config/secrecy.h"
#include "runtime/log.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

#include <stdlib.h>

// A longer line is cut to this many bytes on each side of the caret.
enum { EXCERPT_REACH = 160 };

typedef struct {
    text_t line;
    size_t offset; // In the line.
    size_t number;
    size_t column; // In characters, from one.
} place_t;

static place_t locate(const document_t *document, size_t at) {
    place_t place = {.line = document_line(document, at), .number = 1};
    size_t begin = (size_t)(place.line.data - document->text.data);
    for (size_t i = 0; i < begin; i++)
        place.number += document->text.data[i] == '\n';
    place.offset = at - begin < place.line.size ? at - begin : place.line.size;
    place.column = 1 + utf8_length((text_t){place.line.data, place.offset});
    return place;
}

static int compare_findings(const void *left_p, const void *right_p) {
    const finding_t *left = left_p, *right = right_p;
    if (left->at != right->at)
        return left->at < right->at ? -1 : 1;
    return (left->ordinal > right->ordinal) - (left->ordinal < right->ordinal);
}

static size_t select_findings(const document_t *document, finding_t **findings_p) {
    finding_t *findings = ARENA_NEW(document->arena, finding_t, document->finding_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < document->finding_count; i++)
        if (document->findings[i].is_error || !document->error_count)
            findings[count++] = document->findings[i];
    qsort(findings, count, sizeof *findings, compare_findings);

    // A part of a query that is planned twice reports twice.
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || findings[i].at != findings[kept - 1].at ||
            strcmp(findings[i].message, findings[kept - 1].message) != 0)
            findings[kept++] = findings[i];
    *findings_p = findings;
    return kept;
}

// Tabs become spaces, so that the caret's place does not depend on the terminal's tab stops.
static void write_source(text_t text, buffer_t *out) {
    for (const char *tab; (tab = memchr(text.data, '\t', text.size));) {
        size_t size = (size_t)(tab - text.data);
        utf8_write_printable((text_t){text.data, size}, out);
        buffer_append_string(out, "    ");
        text = text_after(text, size + 1);
    }
    utf8_write_printable(text, out);
}

static void write_excerpt(const document_t *document, const place_t *place, buffer_t *out) {
    text_t shown = {place->line.data, secrecy_quotable(document, place->line)};
    bool is_withheld = shown.size < place->line.size;
    size_t caret = place->offset < shown.size ? place->offset : shown.size;
    size_t begin = caret > EXCERPT_REACH ? utf8_prefix(shown, caret - EXCERPT_REACH).size : 0;
    text_t rest = utf8_prefix(text_after(shown, caret), EXCERPT_REACH);

    buffer_t before = {0};
    buffer_append_string(&before, begin ? "..." : "");
    write_source((text_t){shown.data + begin, caret - begin}, &before);
    buffer_printf(out, "%7zu | %s", place->number, buffer_string(&before));
    write_source(rest, out);
    if (caret + rest.size < shown.size)
        buffer_append_string(out, "...");
    else if (is_withheld)
        buffer_append_string(out, "<not shown: it may hold a secret>");
    buffer_printf(out, "\n%7s | %*s^\n", "", (int)utf8_width(buffer_text(&before)), "");
    buffer_free(&before);
}

void findings_write(const document_t *document, buffer_t *out) {
    finding_t *findings = NULL;
    size_t count = select_findings(document, &findings);
    for (const finding_t *finding = findings; finding < findings + count; finding++) {
        place_t place = {0};
        utf8_write_printable(text_of(document->name), out);
        if (finding->at != DOCUMENT_NOWHERE) {
            place = locate(document, finding->at);
            buffer_printf(out, ":%zu:%zu", place.number, place.column);
        }
        buffer_append_string(out, finding->is_error ? ": error: " : ": warning: ");
        utf8_write_printable(text_of(finding->message), out);
        buffer_append_char(out, '\n');
        if (place.number)
            write_excerpt(document, &place, out);
    }
}

static void write_json_place(const document_t *document, const finding_t *finding, buffer_t *out) {
    buffer_append_string(out, "\"file\":");
    render_json_string(text_of(document->name), out);
    if (finding->at == DOCUMENT_NOWHERE) {
        buffer_append_string(out, ",\"line\":null,\"column\":null");
    } else {
        place_t place = locate(document, finding->at);
        buffer_printf(out, ",\"line\":%zu,\"column\":%zu", place.number, place.column);
    }
}

void findings_log(const document_t *document) {
    finding_t *findings = NULL;
    size_t count = select_findings(document, &findings);
    for (const finding_t *finding = findings; finding < findings + count; finding++) {
        log_level_t level = finding->is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING;
        if (finding->at == DOCUMENT_NOWHERE) {
            log_write(level, NULL, "%s: %s", document->name, finding->message);
        } else {
            place_t place = locate(document, finding->at);
            log_write(level, NULL, "%s:%zu:%zu: %s", document->name, place.number, place.column, finding->message);
        }
    }
}

void findings_log_json(const document_t *document) {
    finding_t *findings = NULL;
    size_t count = select_findings(document, &findings);
    for (const finding_t *finding = findings; finding < findings + count; finding++) {
        buffer_t place = {0};
        write_json_place(document, finding, &place);
        log_write_json(finding->is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, text_of(finding->message),
                       buffer_text(&place));
        buffer_free(&place);
    }
}

void findings_write_json(const document_t *document, buffer_t *out) {
    finding_t *findings = NULL;
    size_t count = select_findings(document, &findings);
    buffer_append_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%s{\"severity\":\"%s\",", i ? "," : "", findings[i].is_error ? "error" : "warning");
        write_json_place(document, &findings[i], out);
        buffer_append_string(out, ",\"message\":");
        render_json_string(text_of(findings[i].message), out);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, ']');
}
