// build: cc -O2 -g -pthread wakings.c -o wakings
// what: shares a processor with busy threads, and so queues after every sleep, however brief
// expect: the wall time of `briefly` and of `at_length` is what it prints, in seconds
#include "common.h"
#include <pthread.h>
#include <sched.h>

NAMED void briefly(void) { for (int i = 0; i < 4; i++) usleep(100); KEEP_FRAME; }
NAMED void at_length(void) { usleep(12000); KEEP_FRAME; }
static void *hog(void *unused) { for (;;) KEEP_FRAME; return unused; }

int main(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  pthread_t thread;
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&thread, NULL, hog, NULL));
  // Under this policy, a thread that wakes preempts nobody.
  CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
  time_by_turns(briefly, at_length);
}
