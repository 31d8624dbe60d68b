#!/bin/bash
# At its defaults the service measures a convoy of 15 s in C, Java and Python. Emulation makes a
# survey of threads so slow that this holds only while the host is idle.
# workloads: convoy.c Convoy.java convoy.py
# kernels: none

has_idle_pool() {
	retroprof top --json --event off-cpu --unit "$1" --match 'getTask|await_work' | jq -e '.samples >= 20'
}

# usage: shows_convoy UNIT FUNCTION COMMAND...
shows_convoy() {
	mkfifo "$1.in"
	in_unit "$1" --pipe "${@:3}" 15000 20000 <"$1.in" >"$1.out" &
	exec 3>"$1.in"
	eventually has_idle_pool "$1"
	local window=(--since "@$((EPOCHSECONDS - 5))" --until "@$((EPOCHSECONDS + 25))")
	echo >&3
	eventually grep -q waited "$1.out"
	eventually leads "$2" "$(sed 's/waited //' "$1.out")" 0.2 --event off-cpu --unit "$1" "${window[@]}"
	exec 3>&-
	wait
}

shows_convoy c-convoy take_turn /opt/workloads/convoy
shows_convoy java-convoy Convoy.takeTurn java -XX:+UseSerialGC -Xmx32m -cp /opt/workloads Convoy
shows_convoy python-convoy 'take_turn (convoy.py)' python3 /opt/workloads/convoy.py
