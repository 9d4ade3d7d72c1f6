#!/bin/bash
# The first process in a dry run's sandbox. It runs the command, and carries messages between the command's processes
# and Headroom, whose link is descriptor 3. headroom_dry_run/link.py describes them.
set -u
mail=$HEADROOM_DRY_RUN_MAIL
ulimit -c 0
echo 1000 >/proc/self/oom_score_adj # should memory run out, the kernel ends the dry run first
mkfifo "$mail/out"
cat <>"$mail/out" >&3 &
while read -r name size; do
    head -c "$size" >"$mail/arriving" && mv "$mail/arriving" "$mail/$name"
done <&3 &

# Through a pipe, because a script cannot open /dev/stdout if it is a socket.
env LD_PRELOAD="$HEADROOM_DRY_RUN_KIT/libcuda.so.1${LD_PRELOAD:+:$LD_PRELOAD}" "$@" 3>&- </dev/null > >(cat 3>&-) 2>&1
echo "command . {\"kind\": \"exit\", \"code\": $?}" >"$mail/out"
wait
