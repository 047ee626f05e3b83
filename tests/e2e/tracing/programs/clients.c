// build: cc -D_GNU_SOURCE -O2 -g -pthread clients.c -o clients
// Sends 3 bytes over each of 10 connections to itself, which a child reads. Prints the port that it
// listens on, which like its clients' is one that the kernel picked.
#include <netinet/in.h>
#include <sys/wait.h>

#include "check.h"

int main(void) {
    int server = socket(AF_INET, SOCK_STREAM, 0), status;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, (void *)&address, &(socklen_t){sizeof address}) == 0);
    REPEAT(10) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(client, (void *)&address, sizeof address) == 0 && write(client, "abc", 3) == 3);
        int connection = accept(server, NULL, NULL);
        if (fork() == 0) _exit(read(dup(connection), (char[3]){0}, 3) != 3);
        CHECK(wait(&status) > 0 && status == 0);
    }
    printf("%d\nok\n", ntohs(address.sin_port));
}
