/* What the other headers share: outcomes and handles. The numbers here never change. */
#ifndef TOCSIN_BASE_H
#define TOCSIN_BASE_H

#define TOCSIN_API __attribute__((visibility("default")))

/* In place of a timeout in milliseconds. Any negative number means the same. */
#define TOCSIN_FOREVER (-1)

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add codes, so take any but TOCSIN_OK for a failure. */
typedef enum {
    TOCSIN_OK = 0,
    TOCSIN_ERROR_RUN = 1,     /* Something failed at run time, or the job has ended. */
    TOCSIN_ERROR_USAGE = 2,   /* A bad argument or topology, or a call at the wrong time. */
    TOCSIN_ERROR_STATE = 3,   /* Stored state that this topology or release cannot use. */
    TOCSIN_ERROR_TIMEOUT = 4, /* The time that you allowed has passed. */
    TOCSIN_ERROR_FULL = 5,    /* Of a push: the queue had no room in that time. */
    TOCSIN_ERROR_CLOSED = 6,  /* Of a push: you have ended the input. */
    TOCSIN_ERROR_STOPPED = 7  /* Of a push: the job is stopping, or has stopped. */
} tocsin_code_t;

/* What jobs are loaded with: a log, functions and processors. */
typedef struct tocsin_setup tocsin_setup_t;
/* One topology, from its loading to its end. */
typedef struct tocsin_job tocsin_job_t;

/* Why this thread's last failed call failed, or "". It is lent until this thread's next failure. */
TOCSIN_API const char *tocsin_message(void);

#ifdef __cplusplus
}
#endif

#endif
