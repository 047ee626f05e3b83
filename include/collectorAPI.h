/* Lets a program control its own recording by erprof. For C and C++; there is nothing to link.
 *
 *   collector_pause()            stop recording events, in all threads and processes
 *   collector_resume()           go on
 *   collector_sample("label")    take a sample point; the label may be NULL
 *   collector_snapshot("label")  take a heap snapshot, under --snapshot; the label may be NULL
 *   collector_terminate_expt()   end the recording for good; the program runs on
 *   collector_func_load(...)     name the code that the program has generated at an address
 *   collector_func_unload(start) say that it is gone
 *
 * Each call returns once it has taken effect, and keeps errno. When the program runs alone, the
 * calls do nothing.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef ERPROF_COLLECTOR_API_H
#define ERPROF_COLLECTOR_API_H

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static __inline__ int erprof_parent_of_(int pid) {
  char text[512], *name_end;
  int parent = 0;
  FILE *file;
  sprintf(text, "/proc/%d/stat", pid);
  if (!(file = fopen(text, "re"))) return 0;
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  name_end = strrchr(text, ')');
  return name_end && sscanf(name_end, ") %*c %d", &parent) == 1 ? parent : 0;
}

/* Sends a request to the process `pid`, and tells whether that is a collector. */
static __inline__ int erprof_send_(int pid, const char *request) {
  struct sockaddr_un address;
  struct { int pid; unsigned uid, gid; } peer;
  socklen_t peer_size = sizeof peer, address_size;
  int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), found, off = 0;
  const int peer_credentials = 17; /* SO_PEERCRED, which strict C hides */
  char nothing;
  if (link < 0) return 0;
  memset(&address, 0, sizeof address);
  address.sun_family = AF_UNIX;
  address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
                             (size_t)sprintf(address.sun_path + 1, "erprof-%d", pid));
  /* Anyone can take the name, so we wait for the listener only if it is that very process. */
  found = connect(link, (struct sockaddr *)&address, address_size) == 0 &&
          getsockopt(link, SOL_SOCKET, peer_credentials, &peer, &peer_size) == 0 && peer.pid == pid;
  if (found && ioctl(link, FIONBIO, &off) == 0 && send(link, request, strlen(request), MSG_NOSIGNAL) > 0)
    while (recv(link, &nothing, 1, 0) < 0 && errno == EINTR) {}
  close(link);
  return found;
}

/* The collector is an ancestor of every process that it records. */
static __inline__ void erprof_request_(const char *request) {
  static int known = -1;
  int saved_errno = errno, collector = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (collector < 0) {
    for (collector = getppid(); collector > 0 && !erprof_send_(collector, request);)
      collector = erprof_parent_of_(collector);
    __atomic_store_n(&known, collector, __ATOMIC_RELAXED);
  } else if (collector > 0) {
    erprof_send_(collector, request);
  }
  errno = saved_errno;
}

static __inline__ void collector_pause(void) { erprof_request_("p"); }
static __inline__ void collector_resume(void) { erprof_request_("r"); }
static __inline__ void collector_terminate_expt(void) { erprof_request_("t"); }

static __inline__ void erprof_labelled_(char letter, const char *label) {
  char request[257] = ""; /* Cleared, or a snapshot would find old pointers in it. */
  sprintf(request, "%c%.255s", letter, label ? label : "");
  erprof_request_(request);
}

static __inline__ void collector_sample(const char *label) { erprof_labelled_('s', label); }
static __inline__ void collector_snapshot(const char *label) { erprof_labelled_('h', label); }

typedef struct Lineno {
  unsigned int offset, lineno;
} Lineno;

/* The arguments are gprofng's. The alias, the source and its lines are not recorded. */
static __inline__ void collector_func_load(const char *name, const char *alias, const char *source,
                                           void *start, int size, int line_count, Lineno *lines) {
  char request[257];
  (void)alias, (void)source, (void)line_count, (void)lines;
  sprintf(request, "f%lx %x %.229s", (unsigned long)start, size > 0 ? (unsigned)size : 0, name ? name : "");
  erprof_request_(request);
}

static __inline__ void collector_func_unload(void *start) {
  char request[32];
  sprintf(request, "u%lx 0 ", (unsigned long)start);
  erprof_request_(request);
}

#endif
