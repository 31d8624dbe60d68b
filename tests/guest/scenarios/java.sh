#!/bin/bash
# A JVM without flags gives whole stacks, interpreted and compiled, under its threads' Java names.
# workloads: java/InlinedSplit.java java/Work.java
# kernels: 5.10

# Under emulation a busy JVM would starve the indexing of libjvm, whose index is by far the largest.
in_unit warm-up java -version
has_large_index() { [[ -n $(find /var/cache/retroprof/ -type f -size +2M) ]]; }
eventually has_large_index

systemd-run --quiet --collect --unit orders java -cp /opt/workloads InlinedSplit 600000
trap 'systemctl stop orders' EXIT
has_java_samples() {
	retroprof export --format folded --unit orders --thread main >folded.txt &&
		awk '/InlinedSplit.both;/ { all += $NF } END { exit all < 800 }' folded.txt
}
eventually has_java_samples
count() { awk '{ sum += $NF } END { print sum + 0 }' "$1"; }
grep -E '\[(incomplete|unknown)\]' folded.txt | tee broken.txt || true
assert_rare "$(count broken.txt)" "$(count folded.txt)" 0.001 0.01
eventually has_samples 1 '.frames | any(.kind == "java-inlined")' --unit orders --match InlinedSplit.light
