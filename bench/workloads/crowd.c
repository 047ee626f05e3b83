// build: cc -O2 -g -pthread crowd.c -o crowd
// usage: crowd threads|processes COUNT
// truth: COUNT threads or processes, all alive at once, each leak one block of 100 bytes in `work`
//        and use 0.2 ms of CPU time there.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int gate[2];
static void *volatile block;

static long cpu_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noipa)) static void *work(void *unused) {
  char nothing;
  block = malloc(100);
  for (long end = cpu_time() + 200000; cpu_time() < end;)
    for (volatile int step = 0; step < 10000; step++) {}
  return read(gate[0], &nothing, 1) ? NULL : unused;
}

int main(int argc, char **argv) {
  if (argc != 3 || pipe(gate)) return 2;
  int count = atoi(argv[2]), has_threads = !strcmp(argv[1], "threads");
  pthread_t *threads = calloc(count, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (int i = 0; i < count; i++) {
    int child = has_threads ? -pthread_create(&threads[i], &small, work, NULL) : fork();
    if (child < 0) return 1;
    if (!child && !has_threads) close(gate[1]), work(NULL), _exit(0);
  }
  close(gate[1]);
  for (int i = 0; i < count; i++) has_threads ? pthread_join(threads[i], NULL) : wait(NULL);
}
