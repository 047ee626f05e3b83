// build: cc -O2 -g long_transfers.c -o long_transfers
// what: has no handlers, so it takes a short count from a blocking transfer for an error
// expect: read_zeroes holds most of its own process's time
#include "common.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { SIZE = 16 << 20, ROUNDS = 8 };
static unsigned data[SIZE / 4], copy[SIZE / 4];

NAMED void read_zeroes(void) {
  int zero = open("/dev/zero", O_RDONLY);
  for (int i = 0; i < 200; i++) CHECK(read(zero, copy, SIZE) == SIZE);
}

static void read_noise(void) {
  int noise = open("/dev/urandom", O_RDONLY);
  struct iovec halves[] = {{copy, SIZE / 2}, {(char *)copy + SIZE / 2, SIZE / 2}};
  CHECK(readv(noise, halves, 2) == SIZE && pread(noise, copy, SIZE, 0) == SIZE);
}

// Into a pipe, sendfile is short by nature. To go on would block for ever.
static void send_to_own_pipe(void) {
  int file = memfd_create("data", 0), ends[2];
  CHECK(write(file, data, SIZE) == SIZE && pipe(ends) == 0);
  for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.2; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) {
    ssize_t sent = sendfile(ends[1], file, &(off_t){0}, SIZE);
    CHECK(sent > 0 && read(ends[0], copy, SIZE) == sent);
  }
}

static void receive(int link, int is_socket) {
  for (int round = 0; round < 3 * ROUNDS; round++) {
    if (is_socket) CHECK(recv(link, copy, SIZE, MSG_WAITALL) == SIZE);
    for (ssize_t got = 0, more; !is_socket && got < SIZE; got += more)
      CHECK((more = read(link, (char *)copy + got, SIZE - got)) > 0);
    CHECK(memcmp(copy, data, SIZE) == 0);
  }
  _exit(0);
}

static void transfer(int ends[2], int is_socket) {
  struct iovec parts[] = {{data, 1000}, {NULL, 0}, {(char *)data + 1000, SIZE / 2}, {(char *)data + 1000 + SIZE / 2, SIZE / 2 - 1000}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
  int status;
  if (fork() == 0) close(ends[1]), receive(ends[0], is_socket);
  close(ends[0]);
  for (int round = 0; round < ROUNDS; round++) {
    // The end of a child is a signal only to a thread that is being traced.
    if (fork() == 0) _exit(usleep(2000));
    CHECK(write(ends[1], data, SIZE) == SIZE && writev(ends[1], parts, 4) == SIZE);
    CHECK((is_socket ? sendmsg(ends[1], &message, 0) : write(ends[1], data, SIZE)) == SIZE);
  }
  while (wait(&status) > 0) CHECK(status == 0);
}

int main(void) {
  int ends[2];
  CHECK(getrandom(data, SIZE, 0) == SIZE);
  read_zeroes(), read_noise(), send_to_own_pipe();
  CHECK(pipe(ends) == 0);
  transfer(ends, 0);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  transfer(ends, 1);
  puts("ok");
}
