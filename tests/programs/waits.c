// build: cc -O0 -g -pthread waits.c -o waits
// what: waits in four ways, unoptimised, so that its frames hang on a register that /proc omits
// expect: by_sleep, by_pipe, by_lock and by_epoll each wait about 0.3 s; by_work has about 0.2 s of CPU
#include "common.h"
#include <pthread.h>
#include <sys/epoll.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

void by_sleep(void) { CHECK(usleep(300000) == 0); }
void by_work(void) { SPIN(200); }
void *by_lock(void *unused) { return pthread_mutex_lock(&lock), unused; }
void *by_pipe(void *unused) { char byte; CHECK(read(ends[0], &byte, 1) == 1); return unused; }
void by_epoll(void) { CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 300) == 0); }

int main(void) {
  pthread_t locker, reader;
  CHECK(pipe(ends) == 0 && pthread_mutex_lock(&lock) == 0);
  CHECK(!pthread_create(&locker, NULL, by_lock, NULL) && !pthread_create(&reader, NULL, by_pipe, NULL));
  by_sleep();
  CHECK(write(ends[1], "x", 1) == 1 && !pthread_mutex_unlock(&lock));
  CHECK(!pthread_join(locker, NULL) && !pthread_join(reader, NULL));
  by_work();
  by_epoll();
  puts("ok");
}
