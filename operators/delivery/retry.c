#include "operators/delivery/retry.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

int64_t retry_backoff(int64_t first, int64_t longest, int64_t failures, uint64_t random) {
    int64_t wait = first;
    for (int64_t i = 1; i < failures && wait < longest; i++)
        wait *= 2;
    wait = time_min(wait, longest);
    return wait - (int64_t)(random % (uint64_t)(wait / 2 + 1));
}

int64_t retry_after_parse(const char *header, int64_t now) {
    int64_t seconds = 0;
    if (header[strspn(header, "0123456789.")] == '\0')
        seconds = strtoll(header, NULL, 10) + (strchr(header, '.') && strlen(header) < 16);
    else
        seconds = (int64_t)curl_getdate(header, NULL) - now / SECOND;
    return time_min(time_max(seconds, 0), LONGEST_RETRY_AFTER / SECOND) * SECOND;
}
