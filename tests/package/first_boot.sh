#!/bin/bash
# Installing the package leaves a confined service that names everything, for the right readers.
# shellcheck source=tests/guest/functions.sh
. ./functions.sh
trap '(($? == 0)) || describe_guest >&2 || true' EXIT

as() { setpriv --reuid nobody --regid nogroup "$@"; }
restarted_since() { (($(property MainPID) != $1)) && systemctl is-active --quiet retroprof; }

cp -r workloads /opt
chmod -R a+rX /opt/workloads
dpkg -i retroprof.deb
systemctl is-active retroprof
[[ $(ps -o user:20= -p "$(property MainPID)") == retroprof ]]
# Bit 21 is CAP_SYS_ADMIN.
admins=$(sed 's|.*|/proc/&/status|' /sys/fs/cgroup/system.slice/retroprof.service/cgroup.procs |
	{ xargs grep -s '^CapPrm:.*[2367abef].....$' || true; } | wc -l)
((admins == 1)) || fail "$admins processes keep CAP_SYS_ADMIN"
if systemctl is-active retroprof-push; then fail "push runs without a server"; fi
for unit in retroprof retroprof-push; do systemd-analyze security $unit | tail -n 1; done >exposure.txt

# usage: has_folded_stacks UNIT REGEX
# A folded line starts with the app. The guest has no debug files, so libc's own frames lack names.
has_folded_stacks() {
	retroprof export --format folded --unit "$1" |
		awk -v regex="$2" '$0 ~ regex { sum += $NF } END { print sum; exit sum < 10 }'
}
java='^[^;]*;libc.so.*;MappedChain.main;MappedChain.outer;MappedChain.middle;MappedChain.leaf'

await_first_indexes
in_unit other -p User=nobody /opt/workloads/chain 1500
# shellcheck disable=SC2016 # The inner shell expands it.
in_unit deleted -p User=nobody -p PrivateTmp=yes bash -c \
	'cp $0 /tmp/gone; exec 3</tmp/gone; rm /tmp/gone; exec /proc/self/fd/3 1500' /opt/workloads/chain
in_unit jvm -p User=nobody java -cp /opt/workloads MappedChain 4000
eventually has_whole_chain --unit other
eventually has_whole_chain --unit deleted
eventually has_folded_stacks jvm "$java"
in_unit kernel -p User=nobody dd if=/dev/urandom of=/dev/null bs=1M count=100
eventually has_folded_stacks kernel '^dd;[^[]*;__libc_start_main;.*;read;entry_SYSCALL_64[^;]*;do_syscall_64_.k.;'

has_health() { [[ $(property StatusText) =~ ^Recording:\ [1-9][0-9]*\ samples ]]; }
eventually has_health
property StatusText

as --groups retroprof retroprof top --unit other | grep chain_leaf
if as --clear-groups retroprof top; then fail "any user can read the history"; fi
if as --groups retroprof touch /var/lib/retroprof/x; then fail "the group can write"; fi

# A wrong file fails the reload. A limit needs no restart, and other settings get one.
pid=$(property MainPID)
config=/etc/retroprof/retroprof.conf
echo 'max-size = plenty' >>$config
if systemctl reload retroprof; then fail "a wrong file was reloaded"; fi
sed -i 's/plenty/200M/' $config
systemctl reload retroprof
has_new_limit() { [[ $(property StatusText) == *'200.0 MiB' ]]; }
eventually has_new_limit
(($(property MainPID) == pid))
printf 'frequency = 50\njvm = perf-map\n' >>$config
systemctl reload retroprof
eventually restarted_since "$pid"

# The map is in a /tmp that only the JVM sees.
systemd-run --quiet --collect --unit mapped -p User=nobody -p PrivateTmp=yes \
	java -XX:+PreserveFramePointer -XX:-Inline -cp /opt/workloads SelfMappedChain
eventually has_folded_stacks mapped '^[^;]*;libc.so.*;MappedChain.middle;MappedChain.leaf'
systemctl stop mapped
has_samples 1 '.value == 20000000' --unit mapped --match MappedChain.leaf

pid=$(property MainPID)
kill -KILL "$pid"
eventually restarted_since "$pid"
sample_chain_in revived
has_whole_chain --unit revived
has_whole_chain --unit other
retroprof verify
