// build: cc -O2 -g -pthread handovers.c -o handovers
// what: on one processor, wakes a thread and gives way to it
// expect: the wall time of `briefly` and of `at_length` is what it prints, in seconds
#include "common.h"
#include <pthread.h>
#include <sched.h>

static int channel[2];

NAMED void briefly(void) { CHECK(write(channel[1], "", 1) == 1 && sched_yield() == 0); }
NAMED void at_length(void) { usleep(2000); SPIN(1); }
static void *serve(void *unused) { for (char order; read(channel[0], &order, 1);) SPIN(2); return unused; }

int main(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0 && pipe(channel) == 0);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, serve, NULL));
  time_by_turns(briefly, at_length);
}
