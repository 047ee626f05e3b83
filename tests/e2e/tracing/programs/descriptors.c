// build: cc -D_GNU_SOURCE -O2 -g -pthread descriptors.c -o descriptors
// Uses one descriptor number for many things, and makes calls that fail. Descriptor 9 is inherited.
#include <dirent.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "check.h"

static const char secret[] = "do-not-record-this-text";
static char buffer[1000];

NAMED void files(void) {
    int first = open("first", O_WRONLY | O_CREAT, 0600), copy = dup(first);
    CHECK(write(first, secret, 23) == 23 && write(copy, secret, 7) == 7 && fsync(first) == 0);
    CHECK(close(first) == 0 && creat("second", 0600) == first && pwrite(first, buffer, 50, 0) == 50);
    CHECK(dup2(first, copy) == copy && writev(copy, &(struct iovec){buffer, 5}, 1) == 5);
    pid_t child = vfork();
    if (child == 0) {
        dup2(9, first);
        _exit(0);
    }
    reap(child);
    CHECK(write(first, buffer, 100) == 100 && close_range(first, copy, 0) == 0);
    CHECK(eventfd(1, 0) == first && read(first, buffer, 8) == 8 && close(first) == 0);
    CHECK(write(9, buffer, 9) == 9);
}

NAMED void pipes(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        usleep(200000);
        _exit(write(ends[1], buffer, 300) != 300);
    }
    CHECK(read(ends[0], buffer, 1000) == 300);
    reap(child);
}

NAMED void sockets(void) {
    struct sockaddr_un address = {AF_UNIX, "meeting"};
    struct iovec part = {buffer, 20};
    struct mmsghdr messages[2] = {{{.msg_iov = &part, .msg_iovlen = 1}}, {{.msg_iov = &part, .msg_iovlen = 1}}};
    int server = socket(AF_UNIX, SOCK_SEQPACKET, 0), client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    CHECK(connect(client, (void *)&address, sizeof address) == 0);
    int peer = accept(server, NULL, NULL);
    CHECK(send(client, buffer, 11, 0) == 11 && sendmmsg(client, messages, 2, 0) == 2);
    CHECK(recv(peer, buffer, 99, 0) == 11 && recvmmsg(peer, messages, 2, 0, NULL) == 2);
}

NAMED void streams(void) {
    char *line = NULL;
    size_t size;
    double a, b;
    FILE *file = fopen("stream", "w+"), *memory = fmemopen(buffer, sizeof buffer, "w");
    CHECK(fprintf(file, "%.1f %.1f %d %d %d %d %d\n", 1.5, 2.5, 1, 2, 3, 4, 5) == 18);
    CHECK(fputs(secret, file) >= 0 && fputc('\n', file) == '\n' && fwrite(secret, 2, 4, file) == 4);
    CHECK(fputs(secret, memory) >= 0 && fclose(memory) == 0 && fseek(file, 0, SEEK_SET) == 0);
    CHECK(fscanf(file, "%lf %lf", &a, &b) == 2 && a == 1.5 && b == 2.5);
    CHECK(fgets(buffer, 99, file) && strcmp(buffer, " 1 2 3 4 5\n") == 0 && getline(&line, &size, file) == 24);
    CHECK(fgetc(file) == 'd' && fread(buffer, 1, 99, file) == 7 && fgetc(file) == EOF && fclose(file) == 0);
}

NAMED void failures(void) {
    char *volatile bad_pointer = (char *)8;
    REPEAT(3) CHECK(open("./missing", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(!fopen("missing", "r") && errno == ENOENT);
    CHECK(open(bad_pointer, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(read(999, buffer, 1) == -1 && errno == EBADF);
    errno = EDOM;
    CHECK(write(open("/dev/null", O_WRONLY), buffer, 1) == 1 && errno == EDOM);
}

int main(void) {
    files();
    pipes();
    sockets();
    streams();
    failures();
    puts("ok");
}
