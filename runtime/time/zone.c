// The C library converts only in the one zone that the whole process shares, so the database is read directly.
#include "runtime/time/zone.h"

#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text/scan.h"
#include "runtime/time/zone_rules.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { MAX_NAME = 64, MAX_FILE_SIZE = 1 << 20, MAX_OFFSET = 18 * 3600, BUCKETS = 64 };

// Java's, which Spark accepts.
static const struct {
    char id[4];
    const char *name;
} short_ids[] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"EST", "-05:00"},
    {"HST", "-10:00"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"MST", "-07:00"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

typedef struct region {
    const struct region *next;
    text_t name;
    zone_t zone;
} region_t;

// Only names that have a file are kept, so the database bounds this.
static struct {
    pthread_mutex_t lock;
    arena_t arena;
    const region_t *buckets[BUCKETS];
} regions = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool read_file(const char *path, arena_t *arena, zone_t *zone) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE)
        return false;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    arena_t scratch = {0};
    char *bytes = arena_alloc(&scratch, (size_t)status.st_size);
    text_t contents = {bytes, fread(bytes, 1, (size_t)status.st_size, file)};
    bool ok = zone_read_tzif(contents, &scratch, zone);
    if (ok)
        zone->periods = arena_copy(arena, zone->periods, zone->period_count * sizeof *zone->periods);
    arena_free(&scratch);
    fclose(file);
    return ok;
}

static bool read_from_database(text_t name, arena_t *arena, zone_t *zone) {
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    int size =
        snprintf(path, sizeof path, "%s/%.*s", folder && *folder ? folder : "/usr/share/zoneinfo", TEXT_ARGS(name));
    return size > 0 && (size_t)size < sizeof path && read_file(path, arena, zone);
}

// With no dots, a name stays inside the database's folder. The capital rules out files such as "localtime".
static bool is_region_name(text_t name) {
    if (!name.size || name.size > MAX_NAME || name.data[0] < 'A' || name.data[0] > 'Z')
        return false;
    for (size_t i = 1; i < name.size; i++) {
        char byte = name.data[i];
        bool is_separator = byte == '/' && name.data[i - 1] != '/';
        if (!scan_is_letter(byte) && !scan_is_digit(byte) && byte != '_' && byte != '+' && byte != '-' && !is_separator)
            return false;
    }
    return true;
}

static const zone_t *find_region(text_t name) {
    if (!is_region_name(name))
        return NULL;
    const region_t **bucket = &regions.buckets[XXH3_64bits(name.data, name.size) % BUCKETS];
    pthread_mutex_lock(&regions.lock);
    const region_t *region = *bucket;
    while (region && !text_equal(region->name, name))
        region = region->next;
    zone_t zone;
    if (!region && read_from_database(name, &regions.arena, &zone)) {
        region_t read = {*bucket, text_of(arena_string(&regions.arena, name)), zone};
        region = *bucket = arena_copy(&regions.arena, &read, sizeof read);
    }
    pthread_mutex_unlock(&regions.lock);
    return region ? &region->zone : NULL;
}

// +h, +hh, +hhmm or +hhmmss; or with colons, where a field may have one digit.
static bool parse_signed_offset(text_t rest, int *offset_p) {
    bool negative = scan_char(&rest, '-');
    if (!negative && !scan_char(&rest, '+'))
        return false;
    int hours = 0, smaller[2] = {0};
    if (!scan_digits(&rest, 1, 2, &hours))
        return false;
    bool has_colons = rest.size && rest.data[0] == ':';
    for (size_t i = 0; i < COUNT_OF(smaller) && rest.size; i++)
        if (has_colons != scan_char(&rest, ':') || !scan_digits(&rest, has_colons ? 1 : 2, 2, &smaller[i]) ||
            smaller[i] > 59)
            return false;
    int size = 3600 * hours + 60 * smaller[0] + smaller[1];
    *offset_p = negative ? -size : size;
    return !rest.size && size <= MAX_OFFSET;
}

static bool parse_offset(text_t name, int *offset_p) {
    *offset_p = 0;
    if (parse_signed_offset(name, offset_p) || text_is(name, "Z"))
        return true;
    bool names_utc =
        scan_prefix(&name, TEXT("UTC")) || scan_prefix(&name, TEXT("GMT")) || scan_prefix(&name, TEXT("UT"));
    return names_utc && (!name.size || parse_signed_offset(name, offset_p));
}

// A fixed offset is written to `fixed`, which is then the result.
static const zone_t *find(text_t name, zone_t *fixed) {
    for (size_t i = 0; name.size == 3 && i < COUNT_OF(short_ids); i++)
        if (memcmp(name.data, short_ids[i].id, name.size) == 0)
            name = text_of(short_ids[i].name);
    int offset = 0;
    if (!parse_offset(name, &offset))
        return find_region(name);
    *fixed = (zone_t){.standard_offset = offset, .daylight_offset = offset};
    return fixed;
}

const zone_t *zone_find(text_t name, arena_t *arena) {
    zone_t fixed;
    const zone_t *zone = find(name, &fixed);
    if (zone == &fixed)
        return arena_copy(arena, &fixed, sizeof fixed);
    return zone; // NOLINT(clang-analyzer-core.StackAddressEscape): `fixed` was just ruled out.
}

const zone_t *zone_local(arena_t *arena) {
    zone_t *zone = ARENA_NEW(arena, zone_t, 1);
    const char *setting = getenv("TZ");
    if (!setting) {
        read_file("/etc/localtime", arena, zone);
        return zone;
    }
    setting += *setting == ':';
    text_t name = text_of(setting);
    if (!name.size || text_is(name, "UTC"))
        return zone;
    bool has_file = *setting == '/' ? read_file(setting, arena, zone)
                                    : !strchr(setting, '.') && read_from_database(name, arena, zone);
    if (!has_file && !zone_read_posix(name, zone))
        log_write(LOG_LEVEL_WARNING, NULL, "TZ is '%s', which names no time zone; using UTC", setting);
    return zone;
}

int64_t zone_to_local(const zone_t *self, int64_t utc) {
    return self ? time_add(utc, zone_offset_at(self, floor_divide(utc, SECOND)) * SECOND) : utc;
}

static int64_t offset_of_local(const zone_t *self, int64_t local) {
    int64_t seconds = floor_divide(local, SECOND);
    // The offset before any change near this time holds, unless the time has a reading only after that change.
    int before = zone_offset_at(self, seconds - MAX_OFFSET);
    int after = zone_offset_at(self, seconds - before);
    return (after != before && zone_offset_at(self, seconds - after) == after ? after : before) * SECOND;
}

int64_t zone_to_utc(const zone_t *self, int64_t local) {
    return self ? time_add(local, -offset_of_local(self, local)) : local;
}

bool zone_named_to_utc(text_t name, int64_t local, int64_t *utc_p) {
    int offset = 0;
    if (parse_signed_offset(name, &offset))
        return !__builtin_sub_overflow(local, offset * SECOND, utc_p);
    zone_t fixed;
    const zone_t *zone = find(name, &fixed);
    return zone && !__builtin_sub_overflow(local, offset_of_local(zone, local), utc_p);
}
