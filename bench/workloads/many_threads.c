// build: cc -O2 -g -pthread many_threads.c -o many_threads
// truth: 200 threads, all ready to run all the time, each do the same fixed work in crunch.
#include <pthread.h>

enum { THREADS = 200, STEPS = 15000000 };

static void *crunch(void *unused) {
  volatile unsigned long state = 1;
  for (long i = 0; i < STEPS; i++) state = state * 6364136223846793005UL + 1;
  return unused;
}

int main(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, crunch, NULL);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
