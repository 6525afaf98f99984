/* Deterministic input for the Yahoo Streaming Benchmark, with its exact answer.
 *
 *   ysb_gen EVENTS DIR
 *
 * writes DIR/events.jsonl, DIR/campaigns.csv and DIR/expected.csv (DIR must exist).
 * A shorter events.jsonl is a prefix of a longer one.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAMPAIGNS = 100, ADS_EACH = 10, ADS = CAMPAIGNS * ADS_EACH };
enum { EVENTS_PER_MS = 10, WINDOW_MS = 10000, UUID_SIZE = 37 };
static const int64_t START_MS = 1767225600000; /* 2026-01-01T00:00:00Z */

static uint64_t rnd(void) { /* SplitMix64 */
    static uint64_t state = 2026;
    uint64_t z = state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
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

    int64_t n = argc == 3 ? atoll(argv[1]) : 0;
    if (n < 1 || n > 1000000000) {
        fputs("usage: ysb_gen EVENTS DIR   (1 <= EVENTS <= 1000000000)\n", stderr);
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
        char user[UUID_SIZE], page[UUID_SIZE];
        uuid(user);
        uuid(page);
        unsigned a = rnd() % ADS, ad_type = rnd() % 5, event_type = rnd() % 3, ip = rnd();
        int64_t ms = i / EVENTS_PER_MS;
        if (event_type == 0)
            views[ms / WINDOW_MS][a / ADS_EACH]++;
        fprintf(f,
                "{\"user_id\":\"%s\",\"page_id\":\"%s\",\"ad_id\":\"%s\",\"ad_type\":\"%s\","
                "\"event_type\":\"%s\",\"event_time\":%" PRId64 ",\"ip_address\":\"10.%u.%u.%u\"}\n",
                user, page, ad[a], ad_types[ad_type], event_types[event_type], START_MS + ms, ip >> 16 & 255,
                ip >> 8 & 255, ip & 255);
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
