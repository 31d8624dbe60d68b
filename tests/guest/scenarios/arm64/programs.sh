#!/bin/bash
# The service gives 99% whole stacks for Debian's own xz, g++ and PostgreSQL.
# workloads: loads/orders.cc
# arm64: 6.1 6.12

postgres=$(echo /usr/lib/postgresql/*/bin)
data=$(mktemp -d)
chown postgres "$data"
in_unit prepare --uid postgres "$postgres/initdb" --no-sync "$data"
systemd-run --quiet --collect --unit database --uid postgres "$postgres/postgres" -D "$data" -k "$data" -c fsync=off
eventually "$postgres/pg_isready" -h "$data"
in_unit prepare --uid postgres "$postgres/pgbench" -h "$data" --initialize postgres

# usage: is_whole UNIT PROGRAM FUNCTION COMMAND...
# Repeats the command until UNIT has enough samples. FUNCTION is one that the program exports. Under
# emulation, indexing takes longer than a sample waits, so they count from when that one has a name.
is_whole() {
	systemd-run --quiet --collect --unit "load-$2" sh -c 'while "$@"; do :; done >/dev/null' - "${@:4}"
	eventually has_stacks 20 --unit "$1" --match "$3"
	local since=@$EPOCHSECONDS
	eventually has_stacks 2600 --unit "$1" --process "$2" --since "$since"
	systemctl stop "load-$2"
	assert_whole 0.003 0.01 --unit "$1" --since "$since"
}

is_whole load-xz xz lzma_code xz -T2 -c /usr/bin/php8.2
is_whole load-cc1plus cc1plus c_parse_file g++ -O2 -c /opt/workloads/orders.cc -o /tmp/orders.o
is_whole database postgres PostgresMain "$postgres/pgbench" -h "$data" -U postgres --time 600 --client 2 postgres
systemctl stop database
