// Runs the topology in argv[1] with probe.c compiled in, and prints what each registration returned.
#include <tocsin.h>

#include <stdio.h>

extern const tocsin_processor_t newer, mistyped;

static int count_instance(void **self_p, tocsin_context_t *context) {
    (void)context;
    ++*(int *)*self_p;
    return 0;
}

static int report(tocsin_code_t code) {
    fprintf(stderr, "%d %s\n", (int)code, code == TOCSIN_OK ? "" : tocsin_message());
    return (int)code;
}

int main(int argc, char **argv) {
    int instances = 0;
    char type[] = "BIGINT";
    tocsin_processor_t mine = tocsin_processor;
    mine.value_type = type;
    mine.open = count_instance;
    mine.close = NULL;

    tocsin_setup_t *setup = tocsin_setup_new();
    report(tocsin_setup_processor(setup, "mine", &mine, &instances));
    memset(type, 0, sizeof type);
    memset(&mine, 0, sizeof mine);
    report(tocsin_setup_processor(setup, "MINE", &tocsin_processor, NULL));
    report(tocsin_setup_processor(setup, "newer", &newer, NULL));
    report(tocsin_setup_processor(setup, "mistyped", &mistyped, NULL));
    report(tocsin_setup_processor(setup, "nothing", NULL, NULL));

    tocsin_job_t *job = NULL;
    int has_failed = tocsin_load_file(setup, argv[argc - 1], &job) || tocsin_start(job);
    has_failed = has_failed || tocsin_wait(job, TOCSIN_FOREVER);
    report(has_failed ? TOCSIN_ERROR_RUN : TOCSIN_OK);
    report(tocsin_setup_processor(setup, "late", &tocsin_processor, NULL));
    tocsin_setup_destroy(setup);
    tocsin_destroy(job);
    fprintf(stderr, "%d instances\n", instances);
    return has_failed;
}
