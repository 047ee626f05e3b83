// Threads that come and go, allocate, and wait in calls that a stop could disturb. One of them
// keeps replacing 1000 blocks of 1234 bytes.
// build: cc -g -O1 -pthread busy.c -o busy
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MESSAGE = 1 << 18 };
static _Atomic int is_over;
static int ends[2];

static void *brief(void *unused) {
  void *volatile block = malloc(10);
  free(block);
  return unused;
}

static void *spawner(void *unused) {
  for (pthread_t thread; !is_over; pthread_join(thread, NULL)) assert(!pthread_create(&thread, NULL, brief, NULL));
  return unused;
}

static void *writer(void *unused) {
  static char message[MESSAGE];
  while (!is_over) assert(write(ends[1], message, MESSAGE) == MESSAGE);
  close(ends[1]);
  return unused;
}

static void *reader(void *unused) {
  struct epoll_event event;
  int poller = epoll_create1(0);
  for (char piece[1 << 15]; read(ends[0], piece, sizeof piece) > 0;) assert(epoll_wait(poller, &event, 1, 1) == 0);
  return unused;
}

static void *replacer(void *unused) {
  void *volatile nodes[1000] = {0};
  for (int turn = 0; !is_over; turn = (turn + 1) % 1000) {
    free(nodes[turn]);
    nodes[turn] = malloc(1234);
    if (!turn) usleep(1000);
  }
  return unused;
}

// Runs until the file `stop` exists.
int main(void) {
  void *(*work[])(void *) = {spawner, writer, reader, replacer};
  pthread_t threads[4];
  assert(!pipe(ends));
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work[i], NULL);
  usleep(100000);
  FILE *file = fopen("pid", "w");
  fprintf(file, "%d\n", getpid());
  fclose(file);
  while (access("stop", F_OK)) assert(!usleep(10000));
  is_over = 1;
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  puts("ok");
}
