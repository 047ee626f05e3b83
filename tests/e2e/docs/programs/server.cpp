// Stands for the reader's program in the examples of the docs. It ends only once the file $AWAIT exists.
// build: c++ -O1 -g server.cpp -o server
#include <unistd.h>

#include <cstdlib>

struct Session {
  virtual ~Session() {}
};

Session *volatile sessions[100];

extern "C" __attribute__((noipa)) void parse() {
  for (volatile long step = 0; step < 400000000; step = step + 1) {}
}

int main(int count, char **) {
  while (count--)
    for (auto &session : sessions) session = new Session;
  parse();
  while (getenv("AWAIT") && access(getenv("AWAIT"), F_OK)) usleep(1000);
}
