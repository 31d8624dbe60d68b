#!/bin/bash
# Whole stacks from the places where unwinders fail, with signed return addresses, and also in a
# program without unwind tables. The first walks are the daemon's, and the later ones BPF's.
# workloads: shapes.c contexts.c
# arm64: 6.1 6.12-16k

grep -qw paca /proc/cpuinfo
objdump -d /opt/workloads/shapes | grep paciasp >/dev/null
# shellcheck disable=SC2016 # The inner shell expands it.
retroprof record -F 199 -o shapes.rprof -- env -C /opt/workloads sh -ec '
	for shape in signal signal_stack realigned; do ./shapes $shape 2000; ./shapes-bare $shape 2000; done
	for shape in vdso plt kernel; do ./shapes $shape 2000; done
	LD_BIND_NOT=1 ./shapes plt 2000
	./shapes deep 2000 400
	./contexts 2000'
assert_whole 0.003 1 --store shapes.rprof

# usage: has_stack PROCESS PATTERN
has_stack() {
	retroprof export --format folded --store shapes.rprof --process "$1" | grep -E "$2" >found.txt
	(($(sum_stacks found.txt) >= 5))
}

for program in shapes shapes-bare; do
	has_stack $program '^[^;]+;_start;.*;main;shape_signal;.*;__kernel_rt_sigreturn;handler;leaf'
	has_stack $program '^[^;]+;_start;.*;main;shape_signal_stack;.*;__kernel_rt_sigreturn;handler;leaf'
	has_stack $program '^[^;]+;_start;.*;main;shape_realigned;leaf'
done
has_stack shapes '^[^;]+;_start;.*;main;shape_vdso;clock_gettime;__kernel_clock_gettime'
has_stack shapes '^[^;]+;_start;.*;main;shape_plt;strlen@plt'
has_stack shapes '^[^;]+;_start;.*;main;shape_plt;ld-linux[^;]+;ld-linux'
has_stack shapes '^[^;]+;_start;.*;main;shape_kernel;read;.*;__arm64_sys_read_\[k\]'
has_stack shapes '^[^;]+;_start;.*;main;shape_deep;(recurse;){400}leaf'
has_stack contexts '^[^;]+;[^;]+;on_own_stack;leaf'
