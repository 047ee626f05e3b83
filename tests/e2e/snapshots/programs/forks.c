// A child whose own block is kept only by one that it inherited.
// build: cc -g -O0 forks.c -o forks
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void **inherited;

static void keep_in_child(void) { *inherited = malloc(321); }

int main(void) {
  inherited = malloc(64);
  if (!fork()) {
    keep_in_child();
    exit(0);
  }
  if (!vfork()) _exit(0);
  while (wait(NULL) > 0) {}
  puts("ok");
}
