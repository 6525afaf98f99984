// Lines of key=value pairs: `level=warn msg="disk is full" retry`.
#include "operators/formats/guess.h"
#include "operators/formats/line_reader.h"
#include "operators/formats/members.h"
#include "operators/formats/quoted.h"
#include "operators/formats/stops.h"
#include "runtime/memory.h"
#include "runtime/text/scan.h"

#include <stdlib.h>

typedef struct {
    line_reader_t reader;
    members_t members;
} logfmt_decoder_t;

// Walks the pairs of a line.
typedef struct {
    text_t rest;
    arena_t *scratch;
    const char *fault;
    bool has_had_value;

    text_t key;
    text_t value; // With any quotes.
    bool is_bare;
} pair_walk_t;

static bool is_gap(char byte) {
    return byte == ' ' || byte == '\t';
}

static text_t take_bare_value(text_t *rest) {
    const char *stop = stops_find_unpadded(rest->data, rest->data + rest->size, ' ', '\t', '\r');
    return scan_take(rest, (size_t)(stop - rest->data));
}

static bool is_key_byte(char byte) {
    return !scan_is_space(byte) && byte != '=' && byte != '"';
}

static text_t trim_end(text_t line) {
    while (line.size && scan_is_space(line.data[line.size - 1]))
        line.size--;
    return line;
}

static bool is_quoted(text_t token) {
    return token.size && token.data[0] == '"';
}

static text_t unquote(text_t token, arena_t *scratch) {
    return is_quoted(token) ? quoted_unescape((text_t){token.data + 1, token.size - 2}, scratch) : token;
}

static bool refuse(pair_walk_t *self, const char *fault) {
    self->fault = fault;
    return false;
}

static bool take_quoted(pair_walk_t *self, text_t *token_p) {
    size_t size = quoted_size(text_after(self->rest, 1)) + 2;
    if (size > self->rest.size)
        return refuse(self, "a quote is not closed");
    *token_p = scan_take(&self->rest, size);
    return true;
}

static const char *describe_stray(char byte) {
    if (byte == '\r')
        return INPUT_CR_FAULT;
    return scan_is_space(byte) ? "a key has a control character, such as a colour code"
                               : "a quote is in the middle of a word";
}

// False at the end of the line, or with `fault` set.
static bool next_pair(pair_walk_t *self) {
    text_t *rest = &self->rest;
    scan_while(rest, is_gap);
    if (!rest->size)
        return refuse(self, self->has_had_value ? NULL : "it has no key=value");
    self->key = scan_while(rest, is_key_byte);
    if (!self->key.size && is_quoted(*rest) && !take_quoted(self, &self->key))
        return false;
    self->is_bare = !scan_char(rest, '=');
    self->value = TEXT("true");
    if (!self->is_bare && !is_quoted(*rest))
        self->value = take_bare_value(rest);
    else if (!self->is_bare && !take_quoted(self, &self->value))
        return false;
    if (rest->size && !is_gap(rest->data[0]))
        return refuse(self, describe_stray(rest->data[0]));
    if (!self->key.size)
        return refuse(self, "a '=' has no key before it");
    self->key = unquote(self->key, self->scratch);
    self->has_had_value |= !self->is_bare;
    return true;
}

__attribute__((flatten)) static decode_status_t read_line(void *decoder, text_t line, decoding_t *decoding) {
    logfmt_decoder_t *self = decoder;
    converter_t *converter = &self->reader.converter;
    pair_walk_t pairs = {.rest = trim_end(line), .scratch = decoding->scratch};
    members_clear(&self->members);
    while (next_pair(&pairs))
        members_offer(&self->members, pairs.key, pairs.value, pairs.is_bare);
    if (pairs.fault)
        return decoding_fail(decoding, DECODE_BAD, "not logfmt: %s", pairs.fault);
    const schema_t *schema = self->members.schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        const member_t *member = &self->members.items[i];
        if (!member->is_wanted)
            continue;
        if (member->rank == MEMBER_ABSENT || text_equal(member->value, TEXT("null")))
            decoding->row[i] = VALUE_NULL;
        else if (!convert_text(converter, schema->fields[i].type, unquote(member->value, decoding->scratch),
                               &decoding->row[i]))
            return convert_explain(converter, schema->fields[i].name, decoding);
    }
    return DECODE_ROW;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    logfmt_decoder_t *self = memory_zalloc(1, sizeof *self);
    self->reader = (line_reader_t){.read = read_line, .converter.stamps.rules = reading->config};
    members_init(&self->members, reading->schema, wanted);
    return self;
}

static void decoder_destroy(void *decoder) {
    logfmt_decoder_t *self = decoder;
    members_free(&self->members);
    free(self);
}

// False if there are too many keys. A line that would be a dead letter says nothing.
static bool guess_line(guess_t *row, text_t line, converter_t *converter) {
    const pair_walk_t start = {.rest = trim_end(input_as_utf8(line, converter->scratch)),
                               .scratch = converter->scratch};
    pair_walk_t pairs = start;
    while (next_pair(&pairs))
        continue;
    if (pairs.fault)
        return true;
    for (pairs = start; next_pair(&pairs);) {
        if (!pairs.key.size || memchr(pairs.key.data, '\0', pairs.key.size))
            continue;
        guess_t *field = guess_field(row, pairs.key, converter->scratch);
        if (!field)
            return false;
        guess_cell(field, unquote(pairs.value, converter->scratch), converter);
    }
    return true;
}

static bool guess_lines(guess_t *row, text_t sample, bool is_whole, converter_t *converter, tocsin_error_t *err) {
    const char *refusal = input_refusal(sample);
    if (refusal)
        return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "%s", refusal);
    for (decoding_t cut; sample.size && input_take_line(sample, is_whole, &cut); sample = text_after(sample, cut.taken))
        if (!guess_line(row, input_without_bom(cut.record), converter))
            return tocsin_error_set(err, TOCSIN_ERROR_USAGE, "the lines have more than %d keys; give a schema",
                                    GUESS_MAX_FIELDS);
    return row->child_count || tocsin_error_set(err, TOCSIN_ERROR_USAGE, "found no line of key=value pairs");
}

static const schema_t *infer(text_t sample, bool is_whole, const format_keys_t *keys, arena_t *arena,
                             tocsin_error_t *err) {
    return members_infer(guess_lines, sample, is_whole, keys, arena, err);
}

const format_t logfmt_format = {
    .name = "logfmt",
    .help = "Lines of key=value pairs.",
    .extensions = ".logfmt",
    .prepare = members_prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = decoder_destroy,
    .infer = infer,
    LINE_READER_MEMBERS,
};
