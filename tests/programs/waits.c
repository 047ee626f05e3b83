// build: cc -O0 -g -pthread waits.c -o waits
// what: waits in four ways, unoptimised, so that its frames hang on a register that /proc omits
// expect: by_sleep, by_epoll, by_pipe and by_lock wait for the seconds that it prints, about 0.3 each;
//   by_work has about 0.2 s of CPU
#include "common.h"
#include <pthread.h>
#include <sys/epoll.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static double waited[4];

#define TIMED(index, wait) waited[index] -= seconds(CLOCK_MONOTONIC), CHECK(wait), waited[index] += seconds(CLOCK_MONOTONIC)

void by_sleep(void) { TIMED(0, usleep(300000) == 0); }
void by_work(void) { SPIN(200); }
void *by_lock(void *unused) { TIMED(3, !pthread_mutex_lock(&lock)); return unused; }
void *by_pipe(void *unused) { char byte; TIMED(2, read(ends[0], &byte, 1) == 1); return unused; }
void by_epoll(void) { TIMED(1, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 300) == 0); }

int main(void) {
  pthread_t locker, reader;
  CHECK(pipe(ends) == 0 && pthread_mutex_lock(&lock) == 0);
  CHECK(!pthread_create(&locker, NULL, by_lock, NULL) && !pthread_create(&reader, NULL, by_pipe, NULL));
  by_sleep();
  CHECK(write(ends[1], "x", 1) == 1 && !pthread_mutex_unlock(&lock));
  CHECK(!pthread_join(locker, NULL) && !pthread_join(reader, NULL));
  by_work();
  by_epoll();
  for (int index = 0; index < 4; index++) printf("%f\n", waited[index]);
}
