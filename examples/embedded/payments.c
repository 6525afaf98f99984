/* A service that follows a journal of payments, and publishes each suspicious one exactly once, however it is killed.
 *
 *     cc payments.c -o payments $(pkg-config --cflags --libs tocsin)
 *     ./payments payments.toml journal.txt outbox
 *
 * The journal has lines of "SECONDS CARD CENTS". Findings appear as outbox/EPOCH.txt. SIGTERM stops it. */
#include <tocsin.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t must_stop;

static void ask_to_stop(int signal_number) {
    (void)signal_number;
    must_stop = 1;
}

static void print_log(void *context, tocsin_log_level_t level, const char *node, const char *message) {
    (void)context, (void)level;
    fprintf(stderr, "%s: %s\n", node ? node : "job", message);
}

/* SQL's card_token(card): the issuer and the last four digits, so that no whole number reaches a checkpoint. */
static void card_token(void *context, tocsin_call_t *call, const tocsin_value_t *args, size_t count) {
    (void)context, (void)count;
    if (args[0].size != 16) {
        tocsin_call_fail(call, "a card has 16 digits");
        return;
    }
    char token[16];
    snprintf(token, sizeof token, "%.6s..%.4s", args[0].as.text, args[0].as.text + 12);
    tocsin_call_return(call, tocsin_string(token));
}

/* The outbox. An epoch's rows go to EPOCH.staged, which becomes EPOCH.txt once a checkpoint covers it. */

typedef struct {
    int folder;
    FILE *staged;
} outbox_t;

typedef struct {
    char text[32];
} name_t;

static name_t name_of(int64_t epoch, const char *suffix) {
    name_t name;
    snprintf(name.text, sizeof name.text, "%09" PRId64 ".%s", epoch, suffix);
    return name;
}

static const char *stage_row(void *context, const tocsin_row_t *row, int64_t epoch) {
    outbox_t *outbox = context;
    if (!outbox->staged) {
        int file = openat(outbox->folder, name_of(epoch, "staged").text, O_WRONLY | O_CREAT | O_TRUNC, 0666);
        if (file < 0 || !(outbox->staged = fdopen(file, "w")))
            return strerror(errno);
    }
    tocsin_value_t card = tocsin_row_get(row, "card");
    int written = fprintf(outbox->staged, "%" PRId64 " %.*s %" PRId64 " %" PRId64 "\n",
                          tocsin_row_get(row, "payment").as.integer, (int)card.size, card.as.text,
                          tocsin_row_get(row, "payments").as.integer, tocsin_row_get(row, "cents").as.integer);
    return written < 0 ? strerror(errno) : NULL;
}

static const char *seal(outbox_t *outbox) {
    if (fflush(outbox->staged) != 0 || fsync(fileno(outbox->staged)) != 0 || fsync(outbox->folder) != 0)
        return strerror(errno);
    fclose(outbox->staged);
    outbox->staged = NULL;
    return NULL;
}

/* After a restart it may have been published already. */
static const char *publish(const outbox_t *outbox, int64_t epoch) {
    int folder = outbox->folder;
    if (renameat(folder, name_of(epoch, "staged").text, folder, name_of(epoch, "txt").text) != 0 && errno != ENOENT)
        return strerror(errno);
    return fsync(folder) != 0 ? strerror(errno) : NULL;
}

static const char *resume(const outbox_t *outbox, int64_t durable) {
    if (faccessat(outbox->folder, name_of(durable + 1, "txt").text, F_OK, 0) == 0)
        return "the outbox is ahead of the job's state, so its files would be overwritten";
    unlinkat(outbox->folder, name_of(durable + 1, "staged").text, 0);
    unlinkat(outbox->folder, name_of(durable + 2, "staged").text, 0);
    return publish(outbox, durable);
}

static const char *follow_epoch(void *context, tocsin_epoch_event_t event, int64_t epoch) {
    switch (event) {
    case TOCSIN_EPOCH_RESUMED:
        return resume(context, epoch);
    case TOCSIN_EPOCH_SEALED:
        return seal(context);
    case TOCSIN_EPOCH_DURABLE:
        return publish(context, epoch);
    default:
        return NULL;
    }
}

/* The journal. A push's position is where its line ends, so the durable position is where to read on from. */

static tocsin_code_t push_line(tocsin_input_t *input, char *line, int64_t position) {
    char *rest = NULL;
    int64_t seconds = strtoll(line, &rest, 10);
    const char *card = rest + strspn(rest, " ");
    size_t digits = strspn(card, "0123456789");
    int64_t cents = strtoll(card + digits, &rest, 10);
    if (!digits || rest == card + digits || *rest != '\n' || seconds < 0 || seconds > INT64_MAX / 1000000) {
        fprintf(stderr, "the line that ends at byte %" PRId64 " is not a payment\n", position);
        return TOCSIN_OK;
    }
    tocsin_value_t row[] = {tocsin_timestamp(seconds * 1000000), tocsin_text(card, digits), tocsin_bigint(cents)};
    return tocsin_push(input, row, 3, TOCSIN_FOREVER, &position);
}

static void follow_journal(tocsin_job_t *job, tocsin_input_t *input, FILE *journal) {
    int64_t position = tocsin_input_durable(input, 0, 0), acknowledged = -1;
    char *line = NULL;
    size_t capacity = 0;
    fseeko(journal, position, SEEK_SET);
    while (!must_stop) {
        ssize_t size = getline(&line, &capacity, journal);
        if (size > 0 && line[size - 1] == '\n') {
            position += size;
            if (push_line(input, line, position) != TOCSIN_OK)
                break;
            continue;
        }
        int64_t durable = tocsin_input_durable(input, 0, 0);
        if (durable > acknowledged) {
            printf("the journal is no longer needed before byte %" PRId64 "\n", acknowledged = durable);
            fflush(stdout);
        }
        if (tocsin_wait(job, 10) != TOCSIN_ERROR_TIMEOUT)
            break;
        fseeko(journal, position, SEEK_SET);
    }
    free(line);
}

static tocsin_code_t serve(tocsin_setup_t *setup, const char *topology, FILE *journal, outbox_t *outbox) {
    tocsin_job_t *job = NULL;
    tocsin_input_t *input = NULL;
    tocsin_code_t code = TOCSIN_OK;
    if ((code = tocsin_setup_log(setup, TOCSIN_LOG_WARNING, print_log, NULL)) ||
        (code = tocsin_setup_function(setup, "card_token", "card STRING", "STRING", TOCSIN_FUNCTION_DETERMINISTIC,
                                      card_token, NULL)) ||
        (code = tocsin_setup_sink(setup, "outbox", stage_row, follow_epoch, outbox)) ||
        (code = tocsin_load_file(setup, topology, &job)) || (code = tocsin_start(job)) ||
        (code = tocsin_input(job, "payments", &input)))
        goto done;
    follow_journal(job, input, journal);
    tocsin_stop(job);
    code = tocsin_wait(job, TOCSIN_FOREVER);
done:
    if (code != TOCSIN_OK)
        fprintf(stderr, "%s\n", tocsin_message());
    tocsin_destroy(job);
    return code;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s TOPOLOGY JOURNAL OUTBOX\n", argv[0]);
        return 2;
    }
    signal(SIGTERM, ask_to_stop);
    signal(SIGINT, ask_to_stop);
    mkdir(argv[3], 0777);
    outbox_t outbox = {open(argv[3], O_RDONLY | O_DIRECTORY), NULL};
    FILE *journal = outbox.folder < 0 ? NULL : fopen(argv[2], "r");
    if (!journal) {
        perror(outbox.folder < 0 ? argv[3] : argv[2]);
        return 1;
    }
    tocsin_setup_t *setup = tocsin_setup_new();
    tocsin_code_t code = serve(setup, argv[1], journal, &outbox);
    tocsin_setup_destroy(setup);
    if (outbox.staged)
        fclose(outbox.staged);
    fclose(journal);
    return code != TOCSIN_OK;
}
