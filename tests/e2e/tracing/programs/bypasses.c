// Calls that take another way than the usual one through the C library.
// build: cc -O2 -g bypasses.c -o bypasses
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) static void after_exec(void) { free(*(void *volatile[]){malloc(77)}); }

__attribute__((noipa)) static void peek_then_read(void) {
  int ends[2];
  char message[50] = "";
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  send(ends[0], message, sizeof message, 0);
  recv(ends[1], message, sizeof message, MSG_PEEK);
  recv(ends[1], message, sizeof message, 0);
}

int main(int argc, char **argv) {
  if (argc == 1) syscall(SYS_execve, argv[0], (char *[]){argv[0], "again", NULL}, (char *[]){NULL});
  after_exec();
  peek_then_read();
  dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND);
  for (const char *text = "ok\n"; *text; text++) putc_unlocked(*text, stdout);
}
