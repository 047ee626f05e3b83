// build: cc -O2 -g -pthread server.c -o server
// what: warms up, prints its pid, then works in two threads and waits in a third until stdin ends
#include "common.h"
#include <pthread.h>
#include <sys/epoll.h>

NAMED void warm_up(void) { SPIN(200); }
NAMED void *serve(void *unused) { for (;;) SPIN(10); }
NAMED void *serve_too(void *unused) { for (;;) SPIN(11); }

int main(void) {
  pthread_t thread;
  struct epoll_event event = {.events = EPOLLIN};
  int waiter = epoll_create1(0);
  warm_up();
  CHECK(!pthread_create(&thread, NULL, serve, NULL) && !pthread_create(&thread, NULL, serve_too, NULL));
  CHECK(!epoll_ctl(waiter, EPOLL_CTL_ADD, 0, &event) && printf("%d\n", getpid()) > 0 && !fflush(stdout));
  CHECK(epoll_wait(waiter, &event, 1, 60000) == 1);
  puts("ok");
}
