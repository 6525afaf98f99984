#include "operators/kafka/sink/session.h"

#include "runtime/crash_point.h"
#include "runtime/text/units.h"

#include <inttypes.h>
#include <poll.h>

// A call that can be resumed waits this long at a time, so that the job can end. The others get longer with each
// setback, so that a slow broker is still heard.
enum { FIRST_SLICE_MS = 20, SLICE_MS = 200, RESUME_PAUSE_MS = 5, PATIENCE_MS = 2000, MOST_PATIENCE_MS = 10000 };

static bool must_quit(const session_t *self) {
    return self->must_quit(self->sender.owner);
}

static int patience(const session_t *self) {
    return self->setbacks < MOST_PATIENCE_MS / PATIENCE_MS ? (self->setbacks + 1) * PATIENCE_MS : MOST_PATIENCE_MS;
}

static bool is_lasting(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return true;
    default:
        return false;
    }
}

// Returns false.
static bool suffer(session_t *self, const char *step, rd_kafka_resp_err_t code) {
    sender_t *sender = &self->sender;
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(sender->client.handle, NULL, 0);
    code = fatal ? fatal : code;
    self->was_fenced |= code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
                        code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
    if (must_quit(self) || code == RD_KAFKA_RESP_ERR__RETRY)
        return false;
    self->setbacks++;
    if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD)
        return sender_explain(sender, &self->failure);
    if (is_lasting(code))
        return tocsin_error_set(&self->failure, TOCSIN_ERROR_RUN,
                                "cannot %s, with topic %s and transactional.id %s: %s", step, sender->spec->topic,
                                sender->spec->transactional_id, rd_kafka_err2str(code));
    kafka_client_log(&sender->client, LOG_LEVEL_WARNING, "could not %s, and will try again: %s", step,
                     rd_kafka_err2str(code));
    return false;
}

// Takes the error.
static bool succeeded(session_t *self, const char *step, rd_kafka_error_t *error) {
    if (!error)
        return true;
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    return suffer(self, step, code);
}

static bool start_transactions(session_t *self) {
    rd_kafka_t *producer = self->sender.client.handle;
    // While Kafka aborts a dead producer's transaction it refuses the next one an id. librdkafka asks again after
    // 500 ms, or when it is called again.
    for (int slice_ms = FIRST_SLICE_MS;; slice_ms = (int)time_min(slice_ms + FIRST_SLICE_MS, SLICE_MS)) {
        rd_kafka_error_t *error = rd_kafka_init_transactions(producer, slice_ms);
        if (!error || !rd_kafka_error_is_retriable(error) || must_quit(self))
            return succeeded(self, "start transactions", error);
        rd_kafka_error_destroy(error);
        rd_kafka_poll(producer, RESUME_PAUSE_MS);
    }
}

// A marker cannot be written until the topic exists. Asking creates it, if the broker allows that.
static bool await_topic(session_t *self) {
    sender_t *sender = &self->sender;
    for (int timeout_ms = SLICE_MS; !must_quit(self); timeout_ms = PATIENCE_MS) {
        const rd_kafka_metadata_t *metadata = NULL;
        rd_kafka_resp_err_t code = rd_kafka_metadata(sender->client.handle, 0, sender->topic, &metadata, timeout_ms);
        if (!code) {
            code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
            rd_kafka_metadata_destroy(metadata);
        }
        if (!code || is_lasting(code))
            return !code || suffer(self, "find the topic", code);
        rd_kafka_poll(sender->client.handle, SLICE_MS);
    }
    return false;
}

static bool read_marker(session_t *self, marker_t *marker) {
    const kafka_sink_spec_t *spec = self->sender.spec;
    rd_kafka_resp_err_t code = marker_read(&self->reader, spec, patience(self), marker);
    if (code == RD_KAFKA_RESP_ERR__BAD_MSG)
        return tocsin_error_set(&self->failure, TOCSIN_ERROR_STATE,
                                "the marker in group %s is damaged, or from a newer release", spec->transactional_id);
    if (code)
        return suffer(self, "read the marker", code);
    if (self->has_marked && marker->lineage && marker->run != self->run)
        return tocsin_error_set(&self->failure, TOCSIN_ERROR_RUN,
                                "fenced: another job now writes with the transactional.id %s. Run only one, or give "
                                "each its own name",
                                spec->transactional_id);
    return true;
}

static void note_published(session_t *self, int64_t count) {
    spool_t *batch = self->sender.spool;
    spool_drop(batch, time_min(count, batch->count));
    self->delivered += count ? self->in_doubt : 0;
    self->in_doubt = 0;
    self->ledger.cleared = self->ledger.published += count;
}

static bool doubt(session_t *self, marker_t marker) {
    const kafka_sink_spec_t *spec = self->sender.spec;
    const ledger_t *ledger = &self->ledger;
    buffer_t what = {0};
    if (marker.lineage != ledger->lineage)
        buffer_printf(&what, "is %s, so whether the last rows (%s) were published is unknown",
                      marker.lineage ? "another job's" : "missing",
                      count_label(ledger->cleared - ledger->published).text);
    else if (marker.published > ledger->cleared)
        buffer_printf(&what, "is ahead of the checkpoint, which must be an old copy, so rows (%s) would repeat",
                      count_label(marker.published - ledger->cleared).text);
    else
        buffer_printf(&what, "is behind the checkpoint, so Kafka has lost rows (%s) that it had committed",
                      count_label(ledger->published - marker.published).text);
    if (spec->resends_in_doubt)
        log_write(LOG_LEVEL_WARNING, self->sender.node, "the marker in group %s %s; going on, as on_lost_marker says",
                  spec->transactional_id, buffer_string(&what));
    else
        tocsin_error_set(&self->failure, TOCSIN_ERROR_STATE,
                         "the marker in group %s %s. To send what the checkpoint holds and go on, run once with "
                         "on_lost_marker = \"resend\"; to discard it, with --reset-state %s",
                         spec->transactional_id, buffer_string(&what), self->sender.node);
    buffer_free(&what);
    return spec->resends_in_doubt;
}

static bool reconcile(session_t *self, marker_t marker) {
    const ledger_t *ledger = &self->ledger;
    bool is_ours = marker.lineage == ledger->lineage;
    bool fits = is_ours ? marker.published >= ledger->published && marker.published <= ledger->cleared
                        : ledger->cleared == ledger->published;
    if (!fits && !doubt(self, marker))
        return false;
    note_published(self, fits && is_ours ? marker.published - ledger->published : 0);
    self->sender.first_partition_end = marker.offset;
    return true;
}

static bool send_batch(session_t *self) {
    sender_t *sender = &self->sender;
    sender_restart(sender);
    while (!must_quit(self)) {
        kafka_client_quiet(&sender->client);
        sender_serve(sender);
        if (sender->settled == spool_end(sender->spool) && !sender->fault)
            return true;
        // A failed transaction may never report on some messages, so the cause is awaited only while reports come.
        bool is_quiet = poll(&(struct pollfd){.fd = sender->client.descriptor, .events = POLLIN}, 1,
                             sender->fault && !sender_awaits_cause(sender) ? 0 : SLICE_MS) == 0;
        if (is_quiet && (sender->fault || rd_kafka_fatal_error(sender->client.handle, NULL, 0)))
            return suffer(self, "send rows", sender->fault);
    }
    return false;
}

static bool transact(session_t *self, int64_t count) {
    sender_t *sender = &self->sender;
    if (!succeeded(self, "begin a transaction", rd_kafka_begin_transaction(sender->client.handle)))
        return false;
    self->is_in_transaction = true;
    if (count && !send_batch(self))
        return false;
    crash_point(count ? "kafka-sent" : "kafka-fenced");
    marker_t marker = {self->ledger.lineage, self->run, self->ledger.published + count, sender->first_partition_end};
    if (!succeeded(self, "write the marker", marker_send(sender->client.handle, sender->spec, patience(self), marker)))
        return false;
    crash_point(count ? "kafka-marked" : "kafka-claiming");
    if (must_quit(self))
        return false;
    self->ledger.cleared = marker.published;
    self->in_doubt = count ? sender->taken_count : 0;
    self->is_in_transaction = false;
    // Never resumed: librdkafka aborts the process if a resumed commit times out early. The marker settles the doubt.
    if (!succeeded(self, "commit a transaction", rd_kafka_commit_transaction(sender->client.handle, patience(self))))
        return false;
    crash_point(count ? "kafka-committed" : "kafka-claimed");
    note_published(self, count);
    self->has_marked = true;
    self->setbacks = 0;
    return true;
}

bool session_begin(session_t *self) {
    sender_t *sender = &self->sender;
    marker_t marker;
    if (!sender_open(sender, &self->failure) || !await_topic(self) ||
        !marker_open_reader(&self->reader, sender->spec, sender->node, &self->failure))
        return false;
    // A transaction that timed out is fenced too. Only if a rival did it must this job not fence in its turn.
    if (self->was_fenced && !read_marker(self, &marker))
        return false;
    self->was_fenced = false;
    // A partition's former owner must not fence the present one. If it froze just here and so did, the marker is
    // not its to judge or to claim: the owner then finds its own, and carries on.
    if (must_quit(self) || !start_transactions(self) || !read_marker(self, &marker) || must_quit(self))
        return false;
    kafka_client_close(&self->reader);
    return reconcile(self, marker) && transact(self, 0);
}

bool session_publish(session_t *self) {
    return transact(self, self->sender.spool->count);
}

void session_end(session_t *self) {
    // Readers wait at an open transaction, and there may be no later session to abort it.
    if (self->is_in_transaction)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(self->sender.client.handle, PATIENCE_MS));
    self->is_in_transaction = false;
    kafka_client_close(&self->reader);
    sender_close(&self->sender);
}
