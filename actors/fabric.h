// Where actors get their ZeroMQ sockets. The program uses CZMQ's context, and its actors are zactors. CZMQ's state is
// the whole process's (signal handlers, an exit handler that closes every socket), so inside
// another program jobs leave it alone: they share a context of their own, which goes with its last socket.
#pragma once

#include <stdbool.h>

// libzmq sizes its table once, at the first socket. Half is left for sockets that it has yet to reap.
enum { FABRIC_SOCKET_LIMIT = 8192, FABRIC_SOCKET_SLOTS = 2 * FABRIC_SOCKET_LIMIT };

// For the program, before any job: jobs may then set up CZMQ and raise the process's limits.
void fabric_claim_process(void);
bool fabric_owns_process(void);
// Before the first zactor.
void fabric_ready(void);

// Any thread may call these two. NULL with errno set. It does not linger.
void *fabric_socket(int type);
// Does nothing if *socket_p is NULL.
void fabric_close(void **socket_p);
// Two PAIR sockets, joined, with no bound in messages. False with errno set; close both either way.
bool fabric_pair(void **first_p, void **second_p);
void fabric_set(void *socket, int option, int value);
