#!/usr/bin/env bash
# Runs Chromium with its DevTools pipe on stdin and stdout, and its profile in the folder $1.
flags=(--headless --remote-debugging-pipe --disable-gpu --no-first-run --user-data-dir="$1")
# These keep it off the network.
flags+=(--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-proxy-server)
flags+=(--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1')
if ((EUID == 0)); then
  flags+=(--no-sandbox)
fi
HOME=$1 exec chromium "${flags[@]}" 3<&0 4>&1 </dev/null &>/dev/null
