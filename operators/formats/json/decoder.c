#include "operators/formats/json/decoder.h"

#include "operators/formats/convert.h"
#include "operators/formats/input.h"
#include "operators/formats/json/frame.h"
#include "operators/formats/words.h"
#include "runtime/memory.h"
#include "runtime/text/render.h"

#include <endian.h>
#include <stdlib.h>

// A wanted column.
typedef struct {
    uint32_t index;
    type_kind_t kind;
    json_kind_t usual; // What is converted inline, or JSON_NULL for nothing.
} column_t;

typedef struct {
    bool is_open;
    column_t *columns;
    size_t column_count;
    json_framer_t framer;
    converter_t converter;
    json_splitter_t splitter;
    json_t *slots;      // All are absent between records.
    json_t *line_slots; // For a batch of lines, once there has been one.
} json_decoder_t;

static bool prepare(reading_t *reading, const format_keys_t *keys, const schema_t *declared, arena_t *arena,
                    problems_t *problems) {
    reading->schema = declared;
    reading->config = stamp_rules_new(keys, NULL, arena, problems);
    if (!declared)
        return problems_error(problems, NULL, PROBLEM_WHOLE, "the json format needs a schema" INPUT_SCHEMA_ADVICE);
    return reading->config;
}

static json_kind_t usual_kind(type_kind_t kind, const stamp_rules_t *rules) {
    if (kind == TYPE_INT || kind == TYPE_BIGINT || (kind == TYPE_TIMESTAMP && rules->reads_epochs))
        return JSON_INTEGER;
    return kind == TYPE_STRING ? JSON_STRING : JSON_NULL;
}

void *json_decoder_new(const reading_t *reading, const bool *wanted, const json_kernel_t *kernel) {
    const schema_t *schema = reading->schema;
    json_decoder_t *self = memory_zalloc(1, sizeof *self);
    self->converter.stamps.rules = reading->config;
    self->columns = memory_zalloc(schema->field_count + 1, sizeof *self->columns);
    for (size_t i = 0; i < schema->field_count; i++) {
        type_kind_t kind = schema->fields[i].type->kind;
        if (wanted[i])
            self->columns[self->column_count++] = (column_t){(uint32_t)i, kind, usual_kind(kind, reading->config)};
    }
    json_splitter_init(&self->splitter, kernel, schema, wanted);
    self->slots = memory_zalloc(self->splitter.slot_count, sizeof *self->slots);
    return self;
}

static void *decoder_new(const reading_t *reading, const bool *wanted) {
    return json_decoder_new(reading, wanted, json_kernels()[0]);
}

static void decoder_destroy(void *decoder) {
    json_decoder_t *self = decoder;
    if (!self)
        return;
    json_splitter_free(&self->splitter);
    free(self->slots);
    free(self->line_slots);
    free(self->columns);
    free(self);
}

__attribute__((always_inline)) static inline bool convert_usual(const json_decoder_t *self, column_t column,
                                                                const json_t *slot, value_t *value_p) {
    if (slot->kind != column.usual) {
        *value_p = VALUE_NULL;
        return slot[0].kind == JSON_ABSENT && slot[1].kind == JSON_ABSENT;
    }
    if (column.usual == JSON_STRING) {
        *value_p = (value_t){.text = slot->data, .size = slot->size};
        return true;
    }
    if (column.usual != JSON_INTEGER || slot->size > 16 || slot->data[0] == '-')
        return false;
    int64_t number = digits_to_number(slot->data, slot->size);
    bool fits = column.kind == TYPE_TIMESTAMP ? stamp_from_epoch(self->converter.stamps.rules, number, &number)
                                              : column.kind == TYPE_BIGINT || number <= INT32_MAX;
    *value_p = value_integer(number);
    return fits;
}

__attribute__((noinline)) static bool convert_unusual(json_decoder_t *self, const column_t *column, const json_t *slots,
                                                      value_t *value_p, decoding_t *decoding) {
    const field_t *field = &self->splitter.schema->fields[column->index];
    self->converter.scratch = decoding->scratch;
    self->converter.now = decoding->now;
    if (convert_json(&self->converter, field->type, slots[slots[0].kind == JSON_ABSENT], value_p))
        return true;
    convert_explain(&self->converter, field->name, decoding);
    return false;
}

// Converts what the splitter found, and leaves its slots absent.
__attribute__((always_inline)) static inline decode_status_t fill_row(json_decoder_t *self, decoding_t *decoding) {
    json_t *slots = self->slots + 1;
    value_t *row = decoding->row;
    for (const column_t *column = self->columns, *end = column + self->column_count; column < end; column++) {
        value_t *value_p = &row[column->index];
        if (!convert_usual(self, *column, slots, value_p) && !convert_unusual(self, column, slots, value_p, decoding)) {
            json_splitter_clear(&self->splitter, self->slots);
            return DECODE_BAD;
        }
        slots[0].kind = slots[1].kind = JSON_ABSENT;
        slots += 2;
    }
    return DECODE_ROW;
}

static decode_status_t read_valid(json_decoder_t *self, text_t object, decoding_t *decoding) {
    json_split_valid(&self->splitter, (json_t){object.data, (uint32_t)object.size, JSON_OBJECT}, self->slots);
    return fill_row(self, decoding);
}

static decode_status_t explain(decoding_t *decoding, const char *fault, size_t offset) {
    return decoding_fail(decoding, DECODE_BAD, "invalid JSON at byte %zu of the record: %s", offset + 1, fault);
}

// Takes the object that ends at `after`, with its line's terminator if that is next.
static inline void take_object(text_t input, const char *after, decoding_t *decoding) {
    size_t size = (size_t)(after - input.data);
    decoding->record = (text_t){input.data, size};
    if (size < input.size && *after == '\n')
        size++;
    else if (size + 1 < input.size && after[0] == '\r' && after[1] == '\n')
        size += 2;
    decoding->taken = size;
}

// Whatever is not a valid object on one line.
__attribute__((noinline)) static decode_status_t take_framed(json_decoder_t *self, text_t input, bool at_end,
                                                             decoding_t *decoding) {
    decode_status_t status = self->is_open ? DECODE_ROW : input_open(&self->is_open, input, at_end, decoding);
    if (status != DECODE_ROW)
        return status;
    json_frame_t frame = json_frame_next(&self->framer, input, at_end);
    switch (frame.kind) {
    case JSON_FRAME_OBJECT:
        take_object(input, input.data + frame.size, decoding);
        return read_valid(self, decoding->record, decoding);
    case JSON_FRAME_GAP:
        return decoding_pass(decoding, input, frame.size);
    case JSON_FRAME_BROKEN:
        decoding->record = input_without_terminator((text_t){input.data, frame.size});
        decoding->taken = frame.size;
        return explain(decoding, frame.fault, frame.fault_offset);
    default:
        return DECODE_MORE;
    }
}

static decode_status_t take(void *decoder, text_t input, bool at_end, decoding_t *decoding) {
    json_decoder_t *self = decoder;
    const char *after = self->splitter.kernel->split(&self->splitter, input.data, input.data + input.size, self->slots);
    if (!after)
        return take_framed(self, input, at_end, decoding);
    self->is_open = true;
    json_frame_note_line(&self->framer);
    take_object(input, after, decoding);
    return fill_row(self, decoding);
}

// Returns the lines whose value does not convert.
__attribute__((always_inline)) static inline uint32_t fill_column(json_decoder_t *self, const column_t *column,
                                                                  column_t known, const line_batch_t *lines,
                                                                  decoding_t *decoding) {
    const size_t slot_count = self->splitter.slot_count, width = lines->width, count = lines->count;
    const json_t *slots = self->line_slots + 1 + 2 * (column - self->columns);
    value_t *value_p = decoding->row + column->index;
    uint32_t failures = 0;
    for (size_t i = 0; i < count; i++, slots += slot_count, value_p += width)
        if (!convert_usual(self, known, slots, value_p) && !convert_unusual(self, column, slots, value_p, decoding))
            failures |= UINT32_C(1) << i;
    return failures;
}

// A column at a time, so that each loop is for one type.
static void take_lines(void *decoder, line_batch_t *lines, decoding_t *decoding) {
    json_decoder_t *self = decoder;
    size_t slots_size = LINE_BATCH_SIZE * self->splitter.slot_count * sizeof *self->line_slots;
    if (!self->line_slots)
        self->line_slots = memory_alloc(slots_size);
    memset(self->line_slots, 0, slots_size);
    self->splitter.kernel->split_lines(&self->splitter, lines, self->line_slots);
    for (const column_t *column = self->columns, *end = column + self->column_count; column < end; column++) {
        if (column->usual == JSON_STRING)
            lines->rows &= ~fill_column(self, column, (column_t){.usual = JSON_STRING}, lines, decoding);
        else if (column->kind == TYPE_BIGINT)
            lines->rows &=
                ~fill_column(self, column, (column_t){.kind = TYPE_BIGINT, .usual = JSON_INTEGER}, lines, decoding);
        else
            lines->rows &= ~fill_column(self, column, *column, lines, decoding);
    }
}

static decode_status_t decode(void *decoder, text_t record, decoding_t *decoding) {
    json_decoder_t *self = decoder;
    text_t text = text_trim(input_without_bom(record));
    if (!text.size)
        return DECODE_NOTHING;
    json_scanner_t scanner = {.end = text.data + text.size};
    if (text.data[0] != '{') {
        const char *refusal = input_refusal(record);
        return refusal ? decoding_fail(decoding, DECODE_BAD, "%s", refusal)
                       : explain(decoding, "expected an object", 0);
    }
    if (self->splitter.kernel->split(&self->splitter, text.data, scanner.end, self->slots) == scanner.end)
        return fill_row(self, decoding);
    json_splitter_clear(&self->splitter, self->slots);
    json_t object;
    const char *after = json_scan(&scanner, text.data, 0, &object);
    if (after == scanner.end)
        return read_valid(self, text, decoding);
    return after ? explain(decoding, "text follows the object", (size_t)(after - record.data))
                 : explain(decoding, scanner.fault, (size_t)(scanner.fault_at - record.data));
}

static bool skip(void *decoder, text_t piece, size_t *taken_p) {
    json_decoder_t *self = decoder;
    return json_frame_skip(&self->framer, piece, taken_p);
}

static bool lines_are_independent(const void *decoder) {
    const json_decoder_t *self = decoder;
    return self->framer.has_lines && !self->framer.has_longer_form && !self->converter.stamps.has_previous;
}

static void decoder_save(const void *decoder, buffer_t *out) {
    const json_decoder_t *self = decoder;
    const json_framer_t *framer = &self->framer;
    stamp_reader_save(&self->converter.stamps, out);
    buffer_append(out, (char[]){framer->in_array, framer->has_lines, framer->has_longer_form}, 3);
    uint64_t indent = htole64(framer->indent);
    buffer_append(out, &indent, sizeof indent);
}

static bool decoder_load(void *decoder, text_t saved) {
    json_decoder_t *self = decoder;
    self->is_open = true;
    if (!stamp_reader_load(&self->converter.stamps, &saved) || saved.size != 3 + sizeof(uint64_t))
        return false;
    self->framer = (json_framer_t){.in_array = saved.data[0],
                                   .has_lines = saved.data[1],
                                   .has_longer_form = saved.data[2],
                                   .indent = word_load(saved.data + 3)};
    return true;
}

static void encode(const schema_t *schema, const value_t *row, buffer_t *out) {
    render_json_row(schema, row, out);
    buffer_append_char(out, '\n');
}

const format_t json_format = {
    .name = "json",
    .help = "JSON objects: one to a line, pretty-printed, or in an array.",
    .extensions = ".json .jsonl .ndjson",
    .splits_messages = true,
    .has_independent_lines = true,
    .prepare = prepare,
    .decoder_new = decoder_new,
    .decoder_destroy = decoder_destroy,
    .take = take,
    .take_lines = take_lines,
    .decode = decode,
    .skip = skip,
    .decoder_save = decoder_save,
    .decoder_load = decoder_load,
    .lines_are_independent = lines_are_independent,
    .infer = json_infer,
    .encode = encode,
};
