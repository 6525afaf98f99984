/* Deterministic input for the Yahoo Streaming Benchmark, with its exact answer.
 *
 *   ysb_gen EVENTS DIR [messy]
 *
 * writes DIR/events.jsonl, DIR/campaigns.csv and DIR/expected.csv (DIR must exist).
 * A shorter events.jsonl is a prefix of a longer one.
 *
 * "messy" writes the same events, with the same answer. Each line has its keys in a random order, an escape in
 * page_id and raw non-ASCII text in user_id. In one line of eight, ad_id or event_type begins with a \u escape.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAMPAIGNS = 100, ADS_EACH = 10, ADS = CAMPAIGNS * ADS_EACH };
enum { EVENTS_PER_MS = 10, WINDOW_MS = 10000, UUID_SIZE = 37 };
enum { USER, PAGE, AD, AD_TYPE, EVENT_TYPE, EVENT_TIME, IP, FIELDS, VALUE_SIZE = 64 };
static const int64_t START_MS = 1767225600000; /* 2026-01-01T00:00:00Z */

static uint64_t split_mix(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static uint64_t rnd(void) {
    static uint64_t state = 2026;
    return split_mix(&state);
}

/* A sequence of its own, so that the mess does not change the events. */
static unsigned mess_below(unsigned limit) {
    static uint64_t state = 1;
    return split_mix(&state) % limit;
}

static void splice(char value[VALUE_SIZE], size_t at, size_t removed, const char *text) {
    char spliced[VALUE_SIZE];
    snprintf(spliced, sizeof spliced, "%.*s%s%s", (int)at, value, text, value + at + removed);
    memcpy(value, spliced, VALUE_SIZE);
}

static void mess_up(char values[FIELDS][VALUE_SIZE], int order[FIELDS]) {
    static const char *escapes[] = {"\\\"", "\\\\", "\\n", "\\u00e9", "\\u65e5", "\\ud83d\\udd14"};
    static const char *words[] = {"Zoë", "Müller", "Ольга", "東京", "🔔"};
    size_t at = mess_below(UUID_SIZE);
    splice(values[PAGE], at, 0, escapes[mess_below(sizeof escapes / sizeof *escapes)]);
    at = mess_below(UUID_SIZE);
    splice(values[USER], at, 0, words[mess_below(sizeof words / sizeof *words)]);
    if (mess_below(8) == 0) {
        char *value = values[mess_below(2) ? AD : EVENT_TYPE], escape[8];
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)value[0]);
        splice(value, 0, 1, escape);
    }
    for (int i = FIELDS - 1; i > 0; i--) {
        int other = mess_below(i + 1), field = order[other];
        order[other] = order[i];
        order[i] = field;
    }
}

static void write_event(FILE *f, char values[FIELDS][VALUE_SIZE], int is_messy) {
    static const char *keys[] = {"user_id", "page_id", "ad_id", "ad_type", "event_type", "event_time", "ip_address"};
    int order[] = {USER, PAGE, AD, AD_TYPE, EVENT_TYPE, EVENT_TIME, IP};
    if (is_messy)
        mess_up(values, order);
    char line[FIELDS * 2 * VALUE_SIZE], *end = line;
    for (int i = 0; i < FIELDS; i++) {
        const char *quote = order[i] == EVENT_TIME ? "" : "\"";
        const char *parts[] = {i ? ",\"" : "{\"", keys[order[i]], "\":", quote, values[order[i]], quote};
        for (size_t part = 0; part < sizeof parts / sizeof *parts; part++)
            end = stpcpy(end, parts[part]);
    }
    fprintf(f, "%s}\n", line);
}

static void uuid(char out[UUID_SIZE]) {
    static const char shape[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx", hex[] = "0123456789abcdef";
    uint64_t bits = 0;
    for (int i = 0, used = 0; i < UUID_SIZE; i++) {
        out[i] = shape[i];
        if (shape[i] != 'x' && shape[i] != 'y')
            continue;
        if (used++ % 16 == 0)
            bits = rnd();
        out[i] = hex[shape[i] == 'x' ? bits & 15 : 8 + (bits & 3)];
        bits >>= 4;
    }
}

static FILE *create(const char *dir, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", dir, name);
    FILE *f = fopen(path, "w");
    if (!f) {
        perror(path);
        exit(1);
    }
    return f;
}

static void finish(FILE *f) {
    if (ferror(f) || fclose(f)) {
        perror("write");
        exit(1);
    }
}

static int by_text(const void *a, const void *b) {
    return strcmp(a, b);
}

int main(int argc, char **argv) {
    static const char *ad_types[] = {"banner", "modal", "sponsored-search", "mail", "mobile"};
    static const char *event_types[] = {"view", "click", "purchase"};
    static char campaign[CAMPAIGNS][UUID_SIZE], ad[ADS][UUID_SIZE];

    int is_messy = argc == 4 && !strcmp(argv[3], "messy");
    int64_t n = argc == 3 + is_messy ? atoll(argv[1]) : 0;
    if (n < 1 || n > 1000000000) {
        fputs("usage: ysb_gen EVENTS DIR [messy]   (1 <= EVENTS <= 1000000000)\n", stderr);
        return 2;
    }
    int64_t windows = (n - 1) / EVENTS_PER_MS / WINDOW_MS + 1;
    uint32_t(*views)[CAMPAIGNS] = calloc(windows, sizeof *views);
    if (!views) {
        perror("calloc");
        return 1;
    }

    for (int c = 0; c < CAMPAIGNS; c++)
        uuid(campaign[c]);
    qsort(campaign, CAMPAIGNS, UUID_SIZE, by_text); /* so expected.csv comes out sorted */
    FILE *f = create(argv[2], "campaigns.csv");
    fputs("ad_id,campaign_id\n", f);
    for (int a = 0; a < ADS; a++) {
        uuid(ad[a]);
        fprintf(f, "%s,%s\n", ad[a], campaign[a / ADS_EACH]);
    }
    finish(f);

    f = create(argv[2], "events.jsonl");
    for (int64_t i = 0; i < n; i++) {
        char values[FIELDS][VALUE_SIZE];
        uuid(values[USER]);
        uuid(values[PAGE]);
        unsigned a = rnd() % ADS, ad_type = rnd() % 5, event_type = rnd() % 3, ip = rnd();
        int64_t ms = i / EVENTS_PER_MS;
        if (event_type == 0)
            views[ms / WINDOW_MS][a / ADS_EACH]++;
        memcpy(values[AD], ad[a], UUID_SIZE);
        snprintf(values[AD_TYPE], VALUE_SIZE, "%s", ad_types[ad_type]);
        snprintf(values[EVENT_TYPE], VALUE_SIZE, "%s", event_types[event_type]);
        snprintf(values[EVENT_TIME], VALUE_SIZE, "%" PRId64, START_MS + ms);
        snprintf(values[IP], VALUE_SIZE, "10.%u.%u.%u", ip >> 16 & 255, ip >> 8 & 255, ip & 255);
        write_event(f, values, is_messy);
    }
    finish(f);

    f = create(argv[2], "expected.csv");
    for (int c = 0; c < CAMPAIGNS; c++)
        for (int64_t w = 0; w < windows; w++)
            if (views[w][c])
                fprintf(f, "%s,%" PRId64 ",%" PRIu32 "\n", campaign[c], START_MS + w * WINDOW_MS, views[w][c]);
    finish(f);
    free(views);
    return 0;
}
