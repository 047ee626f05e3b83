// build: cc -O2 -g sigchld_handler.c -o sigchld_handler
// what: handles SIGCHLD without SA_RESTART; a call is interrupted when a child ends, and only then
// expect: parent_work about 0.3 s of CPU
#include "common.h"
#include <poll.h>

static volatile sig_atomic_t children_ended;
static void on_child(int signal) { children_ended += signal == SIGCHLD; }

NAMED void parent_work(void) { SPIN(3); }

int main(void) {
  struct sigaction action = {.sa_handler = on_child};
  CHECK(sigaction(SIGCHLD, &action, NULL) == 0);
  for (int round = 0; round < 100; round++) {
    parent_work();
    CHECK(poll(NULL, 0, 1) == 0 && usleep(200) == 0);
  }
  CHECK(children_ended == 0);
  sigset_t child, none;
  sigemptyset(&none), sigemptyset(&child), sigaddset(&child, SIGCHLD);
  CHECK(sigprocmask(SIG_BLOCK, &child, NULL) == 0);
  if (fork() == 0) _exit(usleep(30000));
  CHECK(ppoll(NULL, 0, &(struct timespec){20, 0}, &none) == -1 && errno == EINTR && children_ended == 1);
  CHECK(wait(NULL) > 0 && wait(NULL) == -1);
  puts("ok");
}
