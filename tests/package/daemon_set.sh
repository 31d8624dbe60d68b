#!/bin/bash
# The manifests' pods record and send other pods' stacks, and say what a pod with less is lacking.
# shellcheck source=tests/guest/functions.sh
. ./functions.sh
trap '(($? == 0)) || { tail -n 30 /tmp/*.log; retroprof status; } >&2 || true' EXIT

# usage: run_pod NAME [RUNC OPTION]...
run_pod() {
	xargs mkdir -p <"pods/$1/folders"
	# runc leaves its mount points in a root, so each pod has its own.
	cp -al /opt/image "/opt/$1"
	runc run --bundle "pods/$1" "${@:2}" "$1" </dev/null &>"/tmp/$1.log"
}
pid_of() { runc state "$1" | jq .pid; }
has_stopped() { [[ $(runc state "$1" | jq -r .status) == stopped ]]; }
# What `kubectl exec` does.
retroprof() { runc exec recorder retroprof "$@"; }
mapfile -t probe <probe
is_alive() { runc exec recorder "${probe[@]}"; }

mkdir /opt/image /opt/bare
tar -x -f image.tar -C /opt/image
ln -s usr/{bin,lib,lib64} /opt/bare
cp -r app /opt
chmod -R a+rX /opt/app

if run_pod no-store; then fail "it recorded without a store"; fi
grep 'mount a writable folder' /tmp/no-store.log
if run_pod no-capabilities; then fail "it recorded without capabilities"; fi
grep 'CAP_BPF and CAP_PERFMON.*container' /tmp/no-capabilities.log
if run_pod shut-in; then fail "Debian opened a perf event without CAP_SYS_ADMIN"; fi
for remedy in CAP_SYS_PTRACE hostPID "mount the host's /sys/fs/cgroup" /var/log/pods CAP_SYS_ADMIN; do
	grep -E "^(warning|FAILED) .*$remedy" /tmp/shut-in.log
done
if [[ $(uname -r) == 5.10.* ]]; then
	if run_pod no-resource; then fail "CAP_SYS_RESOURCE is not needed"; fi
	grep CAP_SYS_RESOURCE /tmp/no-resource.log
fi

run_pod recorder --detach
eventually test -s /tmp/recorder.log
grep 'recording the whole machine' /tmp/recorder.log
(($(wc -l </tmp/recorder.log) == 1)) || fail "the recorder has doubts"

has_enough() { (($(retroprof top --json --pod "$1" --match "$2" | jq .samples) >= 50)); }
# usage: profile BUNDLE POD FUNCTION
profile() {
	run_pod "$1" --detach
	eventually has_enough "$2" "$3"
	runc delete --force "$1"
	retroprof export --format jsonl --pod "$2" >"$1.jsonl"
}
# Under emulation a busy JVM would starve the indexing of libjvm, whose index is by far the largest.
run_pod warm-up
has_large_index() { [[ -n $(find /var/lib/kubelet/recorder/cache -type f -size +2M) ]]; }
eventually has_large_index
profile java shop-7d9f8b6c5-x2x4z InlinedSplit.both
profile python orders-0 '^price '
retroprof top --by pod,function
retroprof export --format folded | grep -c -E ';(do_syscall_64|asm_exc_page_fault)_.k.;'

xargs mkdir -p <pods/push/folders
cp push.conf /var/lib/kubelet/push/settings
run_pod push --detach
# shellcheck disable=SC2016 # Perl expands it.
nsenter --net --target "$(pid_of push)" perl -MIO::Socket::INET -e '
	$listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:4318", Listen => 128);
	while ($client = $listener->accept) {
		{ local $/ = "\r\n\r\n"; $head = <$client> }
		read $client, $body, ($head =~ /Content-Length: (\d+)/)[0];
		syswrite STDOUT, $body;
		print $client "HTTP/1.0 200 -\r\nContent-Length: 0\r\n\r\n";
	}' >/tmp/bodies.gz &
has_arrived() { (($(zcat /tmp/bodies.gz | grep -a -c -F 'price (orders.py)') > 0)); }
eventually has_arrived
runc delete --force push
kill $!

is_alive
kill -STOP "$(pid_of recorder)"
touch -d '3 minutes ago' /var/lib/retroprof/*
if is_alive; then fail "a hung recorder counts as alive"; fi
kill -CONT "$(pid_of recorder)"
eventually is_alive

# The history outlasts the pod.
runc kill recorder TERM
eventually has_stopped recorder
cat /tmp/recorder.log
runc delete recorder
mount --bind /var/lib/retroprof /opt/recorder/var/lib/retroprof
chroot /opt/recorder retroprof verify
chroot /opt/recorder retroprof top --pod orders-0 | grep -F 'orders.py'
