// build: cc -D_GNU_SOURCE -O2 -g -pthread clients.c -o clients
// Sends itself 3 bytes over each of 10 connections, and prints the port that it listens on.
#include <netinet/in.h>

#include "check.h"

int main(void) {
    int server = socket(AF_INET, SOCK_STREAM, 0), port = 20000;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    do address.sin_port = htons(++port);
    while (bind(server, (void *)&address, sizeof address) != 0 && errno == EADDRINUSE);
    CHECK(listen(server, 1) == 0);
    REPEAT(10) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(client, (void *)&address, sizeof address) == 0 && write(client, "abc", 3) == 3);
        CHECK(read(accept(server, NULL, NULL), (char[3]){0}, 3) == 3);
    }
    printf("%d\nok\n", port);
}
