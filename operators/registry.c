#include "operators/registry.h"

extern const source_type_t file_source, stdin_source, tcp_source, udp_source, http_source, zmq_source, rate_source;
extern const source_type_t kafka_source, app_source;
extern const sink_type_t stdout_sink, file_sink, tcp_sink, zmq_sink, kafka_sink, app_sink;
extern const sink_type_t webhook_sink, alertmanager_sink, slack_sink, pagerduty_sink, exec_sink;
extern const format_t json_format, csv_format, text_format, syslog_format;
extern const format_t access_log_format, logfmt_format, regex_format, msgpack_format, parquet_format, delta_format;

const source_type_t *const source_types[] = {&file_source, &stdin_source, &tcp_source,   &udp_source, &http_source,
                                             &zmq_source,  &rate_source,  &kafka_source, &app_source, NULL};
const sink_type_t *const sink_types[] = {&stdout_sink,    &file_sink,    &kafka_sink,        &tcp_sink,
                                         &zmq_sink,       &webhook_sink, &alertmanager_sink, &slack_sink,
                                         &pagerduty_sink, &exec_sink,    &app_sink,          NULL};
const format_t *const formats[] = {&json_format,       &csv_format,    &text_format,  &syslog_format,
                                   &access_log_format, &logfmt_format, &regex_format, &msgpack_format,
                                   &parquet_format,    &delta_format,  NULL};

const source_type_t *source_type_find(const char *name) {
    const source_type_t *const *type = source_types;
    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return *type;
}

const sink_type_t *sink_type_find(const char *name) {
    const sink_type_t *const *type = sink_types;
    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return *type;
}

const format_t *format_find(const char *name) {
    const format_t *const *format = formats;
    while (*format && strcmp((*format)->name, name) != 0)
        format++;
    return *format;
}

static bool lists_word(const char *words, text_t word) {
    while (words && *words) {
        size_t size = strcspn(words, " ");
        if (size == word.size && strncasecmp(words, word.data, size) == 0)
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

const format_t *format_for_path(const char *path) {
    const char *end = strrchr(path, '.');
    if (!end || strcasecmp(end, ".gz") != 0)
        end = path + strlen(path);
    const char *extension = memrchr(path, '.', (size_t)(end - path));
    for (const format_t *const *format = formats; extension && *format; format++)
        if (lists_word((*format)->extensions, (text_t){extension, (size_t)(end - extension)}))
            return *format;
    return NULL;
}
