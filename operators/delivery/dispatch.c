// What goes into an address's next request.
#include "operators/delivery/courier.h"

#include "operators/delivery/digest.h"
#include "operators/sinks/tenure.h"

enum {
    REQUEST_BYTES = 1 << 20, // A batch takes no further row once it is this large.
    PARCELS_PER_TURN = 4096, // How many are passed over before the actor gets a turn.
};

typedef struct {
    letter_t *letters;
    size_t count;
    size_t bytes;
} load_t;

static void add_letter(courier_t *self, load_t *load, letter_t letter) {
    load->letters = arena_grow(&self->scratch, load->letters, load->count, sizeof letter);
    load->letters[load->count++] = letter;
}

static void add_member(address_t *address, const parcel_t *parcel) {
    numbers_add(&address->numbers, parcel->number);
    numbers_add(&address->prints, (int64_t)parcel->print);
}

static void add_row(courier_t *self, load_t *load, const parcel_t *parcel) {
    add_letter(self, load, parcel_read(parcel, &self->scratch));
    load->bytes += parcel->size;
}

static bool has_room(const courier_t *self, const load_t *load) {
    return (int64_t)load->count < self->spec->keys.batch && load->bytes < REQUEST_BYTES;
}

static bool is_for(const address_t *address, const parcel_t *parcel) {
    return parcel && !(parcel->done & 1U << address->index);
}

// Moves the cursor to the next row that is to go now. NULL at the end of the queue, or of the turn.
static const parcel_t *seek(courier_t *self, address_t *address, int64_t now) {
    address->cursor = time_max(address->cursor, self->queue.head);
    for (int passed = 0; address->cursor < self->queue.tail && passed < PARCELS_PER_TURN; passed++) {
        const parcel_t *parcel = queue_find(&self->queue, address->cursor);
        arena_reset(&self->scratch);
        parcel = is_for(address, parcel) ? stale_sort(&self->stale, parcel, now, &self->scratch) : NULL;
        if (parcel)
            return parcel;
        address->cursor++;
    }
    return NULL;
}

// Rows that must be sorted for staleness go one to a request.
static cargo_t load_rows(courier_t *self, address_t *address, const parcel_t *first, load_t *load) {
    bool is_alone =
        first->number < address->singly_until || (first->is_alert && self->spec->keys.stale_after != TIME_NEVER);
    address->was_untried = !first->was_tried;
    if (is_alone && !first->was_tried)
        ((parcel_t *)state_change(self->queue.table, first))->was_tried = true;
    for (const parcel_t *parcel = first; parcel && is_for(address, parcel) && has_room(self, load);
         parcel = is_alone ? NULL : queue_find(&self->queue, parcel->number + 1)) {
        add_member(address, parcel);
        add_row(self, load, parcel);
    }
    return CARGO_ROWS;
}

static cargo_t load_digest(courier_t *self, address_t *address, load_t *load) {
    numbers_t *folded = &self->stale.folded;
    letter_t digest;
    if (!digest_make(&self->queue, folded, &self->scratch, &digest)) {
        folded->count = 0;
        return CARGO_NONE;
    }
    // Those that were dropped leave the list, which is bounded as the queue is.
    for (size_t i = 0; i < folded->count; i++) {
        const parcel_t *parcel = queue_find(&self->queue, folded->items[i]);
        if (parcel) {
            folded->items[address->numbers.count] = parcel->number;
            add_member(address, parcel);
        }
    }
    folded->count = address->numbers.count;
    add_letter(self, load, digest);
    return CARGO_DIGEST;
}

static cargo_t load_reminders(courier_t *self, address_t *address, int64_t now, load_t *load) {
    if (round_is_finished(&address->round) && now >= address->next_round_at) {
        firing_begin_round(self->firing, &address->round);
        address->next_round_at = now + self->spec->keys.resend;
    }
    while (has_room(self, load) && !round_is_finished(&address->round)) {
        const parcel_t *parcel = firing_next(self->firing, &address->round);
        // One that is still in the queue goes in its turn.
        if (parcel && !is_for(address, queue_find(&self->queue, parcel->number)))
            add_row(self, load, parcel);
    }
    return load->count ? CARGO_REMINDERS : CARGO_NONE;
}

static cargo_t choose_load(courier_t *self, address_t *address, int64_t now, load_t *load) {
    const parcel_t *next = seek(self, address, now);
    bool is_sorted = address->cursor == self->queue.tail;
    // In either case no resolution can arrive.
    if (self->has_ended || courier_is_full(self))
        stale_hurry(&self->stale);
    const parcel_t *released = stale_release(&self->stale, is_sorted, now, &self->scratch);
    if (released)
        return load_rows(self, address, released, load);
    if (stale_digest_is_due(&self->stale, is_sorted, now) && load_digest(self, address, load) != CARGO_NONE)
        return CARGO_DIGEST;
    // Reminders and new rows take turns.
    if (self->firing && !(next && address->has_reminded) && load_reminders(self, address, now, load) != CARGO_NONE)
        return CARGO_REMINDERS;
    return next ? load_rows(self, address, next, load) : CARGO_NONE;
}

static int64_t next_due(const courier_t *self, const address_t *address) {
    if (address->cursor < self->queue.tail)
        return TIME_MIN;
    return self->firing && state_count(self->firing) ? address->next_round_at : stale_next_due(&self->stale);
}

int64_t courier_dispatch(courier_t *self, address_t *address, int64_t now) {
    const delivery_spec_t *spec = self->spec;
    int64_t ready_at = time_max(address->retry_at, address->paced_until - spec->recipient->burst * spec->keys.pace);
    if (self->has_handed_over || tenure_is_over(self->ctx))
        return TIME_NEVER;
    if (now < ready_at)
        return ready_at;
    load_t load = {0};
    address->numbers.count = address->prints.count = address->body.size = 0;
    arena_reset(&self->scratch);
    address->cargo = choose_load(self, address, now, &load);
    if (address->cargo == CARGO_NONE)
        return next_due(self, address);
    address->has_reminded = address->cargo == CARGO_REMINDERS;
    spec->recipient->write(spec, &(bundle_t){load.letters, load.count, now, &self->scratch}, &address->body);
    self->transport->start(self->transport, address->index, buffer_text(&address->body));
    return TIME_NEVER;
}
