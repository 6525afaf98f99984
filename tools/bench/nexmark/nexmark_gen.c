// nexmark_gen EVENTS DIR [EVENTS_PER_SECOND]: writes DIR/events.jsonl and each query's exact answer, DIR/q*.csv.
// README.md describes both. A shorter events.jsonl is a prefix of a longer one.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { PERSONS = 1, AUCTIONS = 3, BIDS = 46, ROUND = PERSONS + AUCTIONS + BIDS };
enum { FIRST_ID = 1000, ACTIVE_PERSONS = 1000, OPEN_AUCTIONS = 100, ID_LEAD = 10, HOT_EVERY = 100 };
enum { SELECTED_EVERY = 123, WINDOW_MS = 10000, SLIDE_MS = 2000, GAP_MS = 10000, MAX_TEXT = 512 };

static const int64_t START_MS = 1767225600000; // 2026-01-01T00:00:00Z

#define PICK(choices) (choices)[below(sizeof(choices) / sizeof *(choices))]

typedef struct {
    const char *first_name, *last_name;
    int64_t joined_window, selling_window; // Ends of windows, or 0.
    int64_t first_bid_ms, last_bid_ms, session_bids;
} person_t;

typedef struct {
    int64_t ms, auction, bidder, price;
} bid_t;

typedef struct {
    FILE *events, *q2, *q5, *q7, *q8, *q11;
    person_t *persons;
    int64_t person_count, auction_count;
    bid_t *bids;
    size_t bid_count;
} market_t;

static void require(bool holds, const char *what) {
    if (holds)
        return;
    perror(what);
    _Exit(1);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    require(memory, "nexmark_gen");
    return memory;
}

static FILE *create(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    require(file, path);
    return file;
}

static void finish(FILE *file) {
    require(!ferror(file) && fclose(file) == 0, "nexmark_gen: writing");
}

// SplitMix64. No two draws are made in one expression, where C leaves their order open.
static int64_t below(uint64_t bound) {
    static uint64_t state = 2026;
    uint64_t z = state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return (int64_t)((z ^ z >> 31) % bound);
}

// Words of about `mean` letters and spaces in all, give or take a fifth.
static void write_text(FILE *file, const char *name, int mean) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz  ";
    char text[MAX_TEXT];
    int length = mean - mean / 5 + (int)below(2 * (mean / 5) + 1);
    for (int i = 0; i < length; i++)
        text[i] = letters[below(sizeof letters - 1)];
    fprintf(file, ",\"%s\":\"%.*s\"", name, length, text);
}

// Cents from a dollar to a million, with each power of ten as likely as the next.
static int64_t draw_price(void) {
    static const int64_t decades[] = {100, 1000, 10000, 100000, 1000000, 10000000};
    int64_t decade = PICK(decades);
    return decade + below(9 * decade);
}

// One of the `span` newest of `count`, or one of the few that come next.
static int64_t draw_recent(int64_t count, int64_t span) {
    int64_t oldest = count > span ? count - span : 0;
    return oldest + below(count - oldest + ID_LEAD);
}

static int64_t hot_one(int64_t count) {
    return (count - 1) / HOT_EVERY * HOT_EVERY;
}

static int64_t window_end(int64_t ms) {
    return ms - ms % WINDOW_MS + WINDOW_MS;
}

static void answer_new_user(market_t *self, int64_t index) {
    const person_t *person = &self->persons[index];
    if (person->joined_window == person->selling_window)
        fprintf(self->q8, "%" PRId64 ",%s %s,%" PRId64 "\n", FIRST_ID + index, person->first_name, person->last_name,
                person->joined_window - WINDOW_MS);
}

static void answer_session(market_t *self, int64_t index) {
    person_t *person = &self->persons[index];
    if (person->session_bids)
        fprintf(self->q11, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "\n", FIRST_ID + index, person->session_bids,
                person->first_bid_ms, person->last_bid_ms + GAP_MS);
    person->session_bids = 0;
}

static void add_person(market_t *self, int64_t ms) {
    static const char *const first_names[] = {"Peter", "Paul", "Luke", "John", "Saul", "Vicky", "Kate", "Julie"};
    static const char *const last_names[] = {"Shultz", "Abrams", "Spencer", "White", "Bartels", "Walton", "Smith"};
    static const char *const places[][2] = {{"Phoenix", "AZ"},  {"Los Angeles", "CA"}, {"Boise", "ID"},
                                            {"Portland", "OR"}, {"Seattle", "WA"},     {"Cheyenne", "WY"}};
    int64_t index = self->person_count++;
    person_t *person = &self->persons[index];
    person->first_name = PICK(first_names);
    person->last_name = PICK(last_names);
    person->joined_window = window_end(ms);
    const char *const *place = PICK(places);
    fprintf(self->events,
            "{\"type\":\"person\",\"id\":%" PRId64 ",\"name\":\"%s %s\",\"email\":\"user%" PRId64 "@example.com\","
            "\"credit_card\":\"%016" PRId64 "\",\"city\":\"%s\",\"state\":\"%s\",\"date_time\":%" PRId64,
            FIRST_ID + index, person->first_name, person->last_name, FIRST_ID + index, below(10000000000000000),
            place[0], place[1], ms);
    write_text(self->events, "extra", 130);
    answer_new_user(self, index);
}

static void add_auction(market_t *self, int64_t ms) {
    int64_t seller = below(4) ? hot_one(self->person_count) : draw_recent(self->person_count, ACTIVE_PERSONS);
    int64_t initial_bid = draw_price();
    int64_t reserve = initial_bid + draw_price();
    int64_t expires = ms + 1 + below(400);
    fprintf(self->events, "{\"type\":\"auction\",\"id\":%" PRId64, FIRST_ID + self->auction_count++);
    write_text(self->events, "item_name", 12);
    write_text(self->events, "description", 50);
    fprintf(self->events,
            ",\"initial_bid\":%" PRId64 ",\"reserve\":%" PRId64 ",\"date_time\":%" PRId64 ",\"expires\":%" PRId64
            ",\"seller\":%" PRId64 ",\"category\":%" PRId64,
            initial_bid, reserve, ms, expires, FIRST_ID + seller, 10 + below(5));
    write_text(self->events, "extra", 390);
    if (self->persons[seller].selling_window != window_end(ms)) {
        self->persons[seller].selling_window = window_end(ms);
        answer_new_user(self, seller);
    }
}

static void add_bid(market_t *self, int64_t ms) {
    int64_t auction = below(2) ? hot_one(self->auction_count) : draw_recent(self->auction_count, OPEN_AUCTIONS);
    int64_t bidder = below(4) ? hot_one(self->person_count) + 1 : draw_recent(self->person_count, ACTIVE_PERSONS);
    bid_t bid = {.ms = ms, .auction = FIRST_ID + auction, .bidder = FIRST_ID + bidder, .price = draw_price()};
    self->bids[self->bid_count++] = bid;
    fprintf(self->events,
            "{\"type\":\"bid\",\"auction\":%" PRId64 ",\"bidder\":%" PRId64 ",\"price\":%" PRId64
            ",\"date_time\":%" PRId64,
            bid.auction, bid.bidder, bid.price, ms);
    write_text(self->events, "extra", 68);
    if (bid.auction % SELECTED_EVERY == 0)
        fprintf(self->q2, "%" PRId64 ",%" PRId64 "\n", bid.auction, bid.price);

    person_t *person = &self->persons[bidder];
    if (ms > person->last_bid_ms + GAP_MS)
        answer_session(self, bidder);
    if (person->session_bids++ == 0)
        person->first_bid_ms = ms;
    person->last_bid_ms = ms;
}

// `counts` has a zero for each auction's id, before and after.
static void answer_hot_item(FILE *file, int64_t start, const bid_t *first, const bid_t *end, int64_t *counts) {
    int64_t hottest = 0;
    for (const bid_t *bid = first; bid < end; bid++) {
        int64_t count = ++counts[bid->auction];
        if (count > counts[hottest] || (count == counts[hottest] && bid->auction > hottest))
            hottest = bid->auction;
    }
    fprintf(file, "%" PRId64 ",%" PRId64 ",%" PRId64 "\n", start, hottest, counts[hottest]);
    for (const bid_t *bid = first; bid < end; bid++)
        counts[bid->auction] = 0;
}

static void answer_highest_bid(FILE *file, int64_t start, const bid_t *first, const bid_t *end) {
    const bid_t *best = first;
    for (const bid_t *bid = first; bid < end; bid++)
        if (bid->price >= best->price)
            best = bid;
    fprintf(file, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "\n", start, best->auction, best->bidder, best->price);
}

// Each window is worked out from its own bids alone, as neither engine does.
static void answer_windows(const market_t *self) {
    int64_t *counts = zeroed(FIRST_ID + self->auction_count + ID_LEAD, sizeof *counts);
    const bid_t *first = self->bids, *end = first, *all = first + self->bid_count;
    for (int64_t start = START_MS - WINDOW_MS + SLIDE_MS; first < all; start += SLIDE_MS) {
        while (first < all && first->ms < start)
            first++;
        while (end < all && end->ms < start + WINDOW_MS)
            end++;
        if (first == end)
            continue;
        answer_hot_item(self->q5, start, first, end, counts);
        if (start % WINDOW_MS == 0)
            answer_highest_bid(self->q7, start, first, end);
    }
    free(counts);
}

int main(int argc, char **argv) {
    int64_t events = argc == 3 || argc == 4 ? strtoll(argv[1], NULL, 10) : 0;
    int64_t rate = argc == 4 ? strtoll(argv[3], NULL, 10) : 10000;
    if (events < 1 || events > 1000000000 || rate < 1) {
        fputs("usage: nexmark_gen EVENTS DIR [EVENTS_PER_SECOND]   (1 <= EVENTS <= 1000000000)\n", stderr);
        return 2;
    }
    market_t market = {
        .events = create(argv[2], "events.jsonl"),
        .q2 = create(argv[2], "q2.csv"),
        .q5 = create(argv[2], "q5.csv"),
        .q7 = create(argv[2], "q7.csv"),
        .q8 = create(argv[2], "q8.csv"),
        .persons = zeroed(events / ROUND + 1 + ID_LEAD, sizeof(person_t)),
        .bids = zeroed(events, sizeof(bid_t)),
        .q11 = create(argv[2], "q11.csv"),
    };
    for (int64_t i = 0; i < events; i++) {
        int64_t ms = START_MS + i * 1000 / rate;
        if (i % ROUND < PERSONS)
            add_person(&market, ms);
        else if (i % ROUND < PERSONS + AUCTIONS)
            add_auction(&market, ms);
        else
            add_bid(&market, ms);
        fputs("}\n", market.events);
    }
    answer_windows(&market);
    for (int64_t index = 0; index < market.person_count + ID_LEAD; index++)
        answer_session(&market, index);
    FILE *files[] = {market.events, market.q2, market.q5, market.q7, market.q8, market.q11};
    for (size_t i = 0; i < sizeof files / sizeof(FILE *); i++)
        finish(files[i]);
    free(market.persons);
    free(market.bids);
    return 0;
}
