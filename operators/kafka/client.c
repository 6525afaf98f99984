#include "operators/kafka/client.h"

#include "runtime/thread.h"

#include <sys/eventfd.h>
#include <syslog.h>
#include <unistd.h>

// Without the timings that differ from one connection to the next.
static text_t gist_of(const char *message) {
    const char *timings = strstr(message, " (after ");
    return timings ? (text_t){message, (size_t)(timings - message)} : text_of(message);
}

void kafka_client_log(kafka_client_t *self, log_level_t level, const char *format, ...) {
    buffer_t raw = {0}, safe = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    kafka_keys_redact(self->keys, buffer_string(&raw), &safe);
    // What `debug` asks for is of no use with gaps.
    if (kafka_keys_property(self->keys, "debug")) {
        log_write(level, self->node, "%s", buffer_string(&safe));
    } else {
        pthread_mutex_lock(&self->log_lock);
        if (log_is_echo(gist_of(buffer_string(&safe))))
            self->log_limit.withheld++;
        else
            log_limited(&self->log_limit, level, self->node, "%s", buffer_string(&safe));
        pthread_mutex_unlock(&self->log_lock);
    }
    buffer_free(&raw);
    buffer_free(&safe);
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *message) {
    kafka_client_t *self = rd_kafka_opaque(handle);
    thread_adopt(self->log);
    // A failed connection comes as an error too, and a broker may close an idle one.
    bool is_noise = (strcmp(facility, "FAIL") == 0 && level < LOG_DEBUG) || (level > LOG_WARNING && level < LOG_DEBUG);
    is_noise |= self->shares_properties && strcmp(facility, "CONFWARN") == 0 &&
                (strstr(message, "is a consumer property") || strstr(message, "is a producer property"));
    // A coordinator that is loading, or that is settling the last owner's transaction.
    is_noise |= self->is_quiet && strcmp(facility, "GETPID") == 0 && level < LOG_DEBUG;
    if (!is_noise)
        kafka_client_log(self, level <= LOG_WARNING ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "Kafka: %s", message);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    (void)handle;
    kafka_client_t *self = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        self->outages++;
    else if (!self->is_quiet || code != RD_KAFKA_RESP_ERR__TRANSPORT)
        kafka_client_log(self, LOG_LEVEL_WARNING, "Kafka: %s", reason);
}

static bool fail(const kafka_client_t *self, tocsin_error_t *err, const char *what, const char *reason) {
    buffer_t safe = {0};
    kafka_keys_redact(self->keys, reason, &safe);
    tocsin_error_set(err, TOCSIN_ERROR_RUN, "%s: %s", what, buffer_string(&safe));
    buffer_free(&safe);
    return false;
}

bool kafka_client_open(kafka_client_t *self, rd_kafka_type_t type, rd_kafka_conf_t *conf, const kafka_keys_t *keys,
                       const char *node, tocsin_error_t *err) {
    self->node = node;
    self->log = log_current();
    self->keys = keys;
    self->descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (self->descriptor < 0) {
        tocsin_error_system(err, "cannot make an eventfd");
        rd_kafka_conf_destroy(conf);
        return false;
    }
    pthread_mutex_init(&self->log_lock, NULL);
    rd_kafka_conf_set_opaque(conf, self);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    char reason[512];
    self->handle = rd_kafka_new(type, conf, reason, sizeof reason);
    if (!self->handle) {
        rd_kafka_conf_destroy(conf);
        pthread_mutex_destroy(&self->log_lock);
        close(self->descriptor);
        return fail(self, err, "librdkafka cannot start with these 'properties'", reason);
    }
    self->queue = rd_kafka_queue_get_main(self->handle);
    const uint64_t one = 1;
    rd_kafka_queue_io_event_enable(self->queue, self->descriptor, &one, sizeof one);
    // The queue may hold something already.
    kafka_client_wake(self);
    return true;
}

void kafka_client_close(kafka_client_t *self) {
    if (!self->handle)
        return;
    rd_kafka_queue_io_event_enable(self->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(self->queue);
    rd_kafka_destroy_flags(self->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    pthread_mutex_destroy(&self->log_lock);
    close(self->descriptor);
    self->handle = NULL;
}

void kafka_client_quiet(const kafka_client_t *self) {
    eventfd_t count;
    eventfd_read(self->descriptor, &count);
}

void kafka_client_wake(const kafka_client_t *self) {
    eventfd_write(self->descriptor, 1);
}

bool kafka_client_check(const kafka_client_t *self, tocsin_error_t *err) {
    char reason[512];
    return rd_kafka_fatal_error(self->handle, reason, sizeof reason) == RD_KAFKA_RESP_ERR_NO_ERROR ||
           fail(self, err, "the Kafka client cannot go on", reason);
}
