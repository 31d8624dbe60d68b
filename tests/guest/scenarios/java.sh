#!/bin/bash
# A JVM without flags gives whole stacks, interpreted and compiled, under its threads' Java names.
# workloads: java/InlinedSplit.java java/Work.java

# Under emulation a busy JVM would starve the indexing of libjvm, whose index is by far the largest.
in_unit warm-up java -version
has_large_index() { [[ -n $(find /var/cache/retroprof/ -type f -size +2M) ]]; }
eventually has_large_index

in_unit orders java -cp /opt/workloads InlinedSplit 12000
has_java_samples() {
	retroprof export --format folded --unit orders --thread main >folded.txt &&
		awk '/InlinedSplit.both;/ { all += $NF } END { exit all < 300 }' folded.txt
}
eventually has_java_samples
awk '{ all += $NF } /\[(incomplete|unknown)\]/ { broken += $NF; print }
	END { print broken + 0, "of", all, "are not whole"; exit broken * 100 > all }' folded.txt
has_samples 1 '.frames | any(.kind == "java-inlined")' --unit orders --match InlinedSplit.light
