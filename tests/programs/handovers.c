// build: cc -O2 -g -pthread handovers.c -o handovers
// what: on one processor, wakes a thread that then takes the processor from it
// expect: the wall time of `briefly` and of `at_length` is what it prints, in seconds
#include "common.h"
#include <pthread.h>
#include <sched.h>

static int channel[2];

NAMED void briefly(void) { CHECK(write(channel[1], "", 1) == 1); KEEP_FRAME; }
NAMED void at_length(void) { usleep(2000); SPIN(1); }
static void *serve(void *unused) { for (char order; read(channel[0], &order, 1);) SPIN(2); return unused; }

int main(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0 && pipe(channel) == 0);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, serve, NULL));
  // Under this policy, it gives way to any thread that wakes.
  CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
  time_by_turns(briefly, at_length);
}
