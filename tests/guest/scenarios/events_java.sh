#!/bin/bash
# Allocation and a heap snapshot of a JVM.
# workloads: Allocations.java
# kernels: none
# arm64: 6.1 6.12

mkfifo orders
retroprof record -e alloc -o alloc.rprof -- java -Xint -XX:+UseSerialGC -Xmx32m -cp /opt/workloads Allocations <orders >answers &
recorder=$!
exec 3>orders
eventually grep -q ready answers
jvm=$(pgrep --parent $recorder --exact java)
# A breakpoint makes its page of code a private copy.
is_probed() { grep -A 15 'r-xp .*/libjvm.so' "/proc/$jvm/smaps" | grep 'Anonymous: *[1-9]'; }
eventually is_probed
echo 30000 >&3
eventually grep -q '[0-9]' answers
retroprof heap "$jvm" -o heap.rprof
exec 3>&-
wait $recorder

has_samples 20 '.stack[-1] == "Allocations.often" and .labels.class == "byte[]"' --store alloc.rprof --event alloc
has_samples 1 '.stack == ["java.util.Random"]' --store heap.rprof --event heap
