#include "operators/sources/bundle.h"

#include "runtime/text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXCERPT_SIZE = 1024 };

static void *new_decoder(const bundle_reader_t *self) {
    return self->format->decoder_new(self->source->config->reading, self->source->wanted);
}

static void take_format(bundle_reader_t *self) {
    self->format = self->source->config->reading->format;
    self->decoder = new_decoder(self);
}

static void refit_reader(fitting_t *fitting, const source_config_t *former) {
    bundle_reader_t *self = (bundle_reader_t *)fitting;
    self->format->decoder_destroy(self->decoder);
    take_format(self);
    source_refit_row(self->source, &self->decoding.row, former);
}

void bundle_reader_init(bundle_reader_t *self, source_t *source) {
    *self = (bundle_reader_t){.fitting.refit = refit_reader, .source = source, .offset = -1};
    LIST_INSERT_HEAD(&source->fittings, &self->fitting, link);
    take_format(self);
    self->decoding.row = source_new_row(source);
    self->decoding.scratch = &self->scratch;
}

void bundle_reader_free(bundle_reader_t *self) {
    if (!self->source)
        return;
    LIST_REMOVE(&self->fitting, link);
    self->format->decoder_destroy(self->decoder);
    arena_free(&self->scratch);
    free(self->decoding.row);
}

static void refuse(bundle_reader_t *self, reject_reason_t reason, const char *error, text_t record) {
    bundle_tally_t *tally = &self->tally;
    char position[384], offset[32] = "";
    if (self->offset >= 0)
        snprintf(offset, sizeof offset, ", offset %" PRId64, self->offset);
    int64_t ordinal = tally->accepted + tally->refused + 1;
    if (self->bundle->kind == BUNDLE_STREAM || ordinal > 1)
        snprintf(position, sizeof position, "%.*s%s, record %" PRId64, TEXT_ARGS(self->bundle->peer), offset, ordinal);
    else
        snprintf(position, sizeof position, "%.*s%s", TEXT_ARGS(self->bundle->peer), offset);
    if (tally->refused++ == 0)
        snprintf(tally->error, sizeof tally->error, "record %" PRId64 ": %s", ordinal, error);
    source_reject(self->source, reason, error, position, record);
}

static text_t excerpt_of(text_t bytes) {
    return (text_t){bytes.data, bytes.size < EXCERPT_SIZE ? bytes.size : EXCERPT_SIZE};
}

static bool is_oversized(const bundle_reader_t *self, text_t record) {
    return record.size > (size_t)self->source->config->keys.max_record;
}

static void refuse_oversized(bundle_reader_t *self, text_t record) {
    char error[128];
    snprintf(error, sizeof error, "the record is longer than max_record (%s)",
             size_label(self->source->config->keys.max_record).text);
    refuse(self, REJECT_TOO_LARGE, error, excerpt_of(record));
}

static void settle(bundle_reader_t *self, const void *decoder, decode_status_t status, text_t record) {
    self->source->origin.decoder = decoder;
    self->source->origin.record = record;
    refusal_t refusal;
    if (self->decoding.presumed) {
        char position[384];
        snprintf(position, sizeof position, "%.*s", TEXT_ARGS(self->bundle->peer));
        source_pass_over(self->source, &self->decoding, position);
    }
    if (status == DECODE_NOTHING)
        return;
    if (status != DECODE_ROW)
        refuse(self, REJECT_DECODE, self->decoding.error, record);
    else if (source_admit(self->source, self->track, self->decoding.row, self->bundle->arrival, &refusal))
        self->tally.accepted++;
    else
        refuse(self, refusal.reason, refusal.error, record);
}

static bool has_failed(const bundle_reader_t *self) {
    return self->tally.refused && self->source->config->keys.on_error == ON_ERROR_FAIL;
}

static void take_records(bundle_reader_t *self, void *decoder) {
    decoding_t *decoding = &self->decoding;
    for (text_t rest = self->bundle->bytes; rest.size && !has_failed(self); rest = text_after(rest, decoding->taken)) {
        arena_reset(&self->scratch);
        decode_status_t status = self->format->take(decoder, rest, true, decoding);
        if (status == DECODE_MORE || status == DECODE_UNUSABLE) {
            refuse(self, REJECT_DECODE,
                   status == DECODE_MORE ? "the input ends in the middle of a record" : decoding->error,
                   excerpt_of(rest));
            return;
        }
        if (status != DECODE_NOTHING && is_oversized(self, decoding->record))
            refuse_oversized(self, decoding->record);
        else
            settle(self, decoder, status, decoding->record);
    }
}

static void read_stream(bundle_reader_t *self) {
    void *decoder = new_decoder(self);
    text_t context = self->bundle->context;
    if (!context.size || (self->format->decoder_load && self->format->decoder_load(decoder, context)))
        take_records(self, decoder);
    else
        refuse(self, REJECT_DECODE, "it was journalled under another format or schema", self->bundle->bytes);
    self->format->decoder_destroy(decoder);
}

static void read_message(bundle_reader_t *self) {
    text_t bytes = self->bundle->bytes;
    bool fits = !is_oversized(self, bytes);
    arena_reset(&self->scratch);
    decode_status_t status = fits ? self->format->decode(self->decoder, bytes, &self->decoding) : DECODE_BAD;
    if (status == DECODE_BAD && self->format->splits_messages)
        read_stream(self);
    else if (fits)
        settle(self, self->decoder, status, bytes);
    else
        refuse_oversized(self, bytes);
}

void bundle_read(bundle_reader_t *self, const bundle_t *bundle, track_t *track) {
    self->bundle = bundle;
    self->track = track;
    self->tally.accepted = self->tally.refused = 0;
    self->decoding.now = bundle->arrival;
    source_set_hidden(self->source, self->decoding.row, HIDDEN_PEER, value_text(bundle->peer));
    if (bundle->kind == BUNDLE_MESSAGE)
        read_message(self);
    else if (bundle->kind == BUNDLE_STREAM)
        read_stream(self);
    else
        refuse_oversized(self, bundle->bytes);
}
