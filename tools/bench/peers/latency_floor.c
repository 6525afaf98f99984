/* The least an engine can do for latency_driver: blocking read, strstr, write.
 *
 *   latency_floor EVENT_PORT RESULT_PORT
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int connect_to(const char *port) {
    struct sockaddr_in a = {.sin_family = AF_INET, .sin_port = htons(atoi(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int one = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&a, sizeof a)) {
        perror("connect");
        exit(1);
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
    return fd;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: latency_floor EVENT_PORT RESULT_PORT\n", stderr);
        return 2;
    }
    static char text[1 << 16];
    int out = connect_to(argv[2]), in = connect_to(argv[1]);
    for (ssize_t used = 0, n; (n = read(in, text + used, sizeof text - used)) > 0;) {
        char *line = text, *limit = text + used + n, *end;
        for (; (end = memchr(line, '\n', limit - line)); line = end + 1) {
            *end = 0;
            /* The driver never sends exactly 0.9, so the prefix decides. */
            if (!strstr(line, "\"value\":0.9"))
                continue;
            *end = '\n';
            if (write(out, line, end + 1 - line) != end + 1 - line)
                return 1;
        }
        memmove(text, line, used = limit - line);
    }
    return 0;
}
