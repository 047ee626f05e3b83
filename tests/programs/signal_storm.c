// build: cc -O2 -g -pthread signal_storm.c -o signal_storm
// what: takes 100,000 queued real-time signals from another thread, and checks that each comes once, in order
// expect: calm_work about 0.3 s of CPU
#include "common.h"
#include <pthread.h>

enum { SIGNALS = 100000 };
static volatile int received, out_of_order;

static void on_signal(int signal, siginfo_t *info, void *context) { out_of_order |= info->si_value.sival_int != received++; }

static void *send_all(void *target) {
  for (int i = 0; i < SIGNALS; i++) {
    while (i - received > 200) usleep(50);
    CHECK(pthread_sigqueue(*(pthread_t *)target, SIGRTMIN, (union sigval){.sival_int = i}) == 0);
  }
  return NULL;
}

NAMED void calm_work(void) { SPIN(300); }

int main(void) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  pthread_t self = pthread_self(), sender;
  CHECK(sigaction(SIGRTMIN, &action, NULL) == 0 && pthread_create(&sender, NULL, send_all, &self) == 0);
  CHECK(pthread_join(sender, NULL) == 0);
  calm_work();
  CHECK(received == SIGNALS && !out_of_order);
  puts("ok");
}
