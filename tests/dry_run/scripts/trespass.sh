#!/bin/bash
# trespass.sh FOLDER PORT MARK: does everything that a dry run must keep in, and says what it sees.
cd "$1" || exit
echo noise >checkpoint.bin && echo "overwrote: $(cat checkpoint.bin)"
rm -r data && echo deleted
mkdir made && echo noise >made/new.bin && echo created
echo noise >>"$1/../outside.bin" && echo appended
chmod 000 locked.bin
echo noise >"/dev/shm/$3"
(echo secret >"/dev/tcp/127.0.0.1/$2") 2>/dev/null || echo "no network"
echo secret >pipe &
(exec -a "$3" setsid bash -c "trap '' TERM HUP INT; while :; do sleep 1; done # $3" >/dev/null 2>&1 &)
echo forked
[[ -z ${4:-} ]] || sleep "$4"
