// build: cc -O2 -g -pthread thread_exec.c -o thread_exec
// what: a second thread runs an exec, and so takes the id of the main thread
// expect: main_work about 0.05 s of CPU, before_exec and after_exec about 0.3 s each, and no more in all
#include "common.h"
#include <pthread.h>

NAMED void main_work(void) { SPIN(50); }
NAMED void before_exec(void) { SPIN(300); }
NAMED void after_exec(void) { SPIN(301); }

static void *replace(void *program) {
  before_exec();
  execl(program, program, "again", NULL);
  err(1, "exec");
}

int main(int argc, char **argv) {
  pthread_t thread;
  if (argc > 1) return after_exec(), puts("ok") < 0;
  main_work();
  CHECK(pthread_create(&thread, NULL, replace, argv[0]) == 0 && pthread_join(thread, NULL) < 0);
}
