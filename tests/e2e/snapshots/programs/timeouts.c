// Waits in the calls that begin their timeout again after a stop.
// build: cc -g -O2 timeouts.c -o timeouts
#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

int main(void) {
  char *held = malloc(4321);
  struct epoll_event event;
  sigset_t none;
  int ends[2];
  sigemptyset(&none);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 400000}, sizeof(struct timeval));
  assert(epoll_wait(epoll_create1(0), &event, 1, 400) == 0);
  assert(sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 400000000}) < 0 && errno == EAGAIN);
  assert(recv(ends[0], held, 1, 0) < 0 && errno == EAGAIN);
  puts("ok");
}
