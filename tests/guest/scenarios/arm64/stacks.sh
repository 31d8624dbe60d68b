#!/bin/bash
# Whole stacks from the places where unwinders fail, with signed return addresses, and also in a
# program without unwind tables. The first walks are the daemon's, and the later ones BPF's.
# workloads: shapes.c contexts.c
# arm64: 6.1 6.12-16k

# usage: runs_under PATTERN COMMAND...
runs_under() {
	retroprof record -F 199 -o shape.rprof -- "${@:2}"
	retroprof export --format folded --store shape.rprof >stacks.txt
	grep -E "$1" stacks.txt >found.txt
	(($(sum_stacks found.txt) >= 10))
	assert_whole 0.003 1 --store shape.rprof
}

grep -qw paca /proc/cpuinfo
objdump -d /opt/workloads/shapes | grep paciasp >/dev/null
for program in /opt/workloads/shapes /opt/workloads/shapes-bare; do
	runs_under '_start;.*;main;shape_signal;.*;__kernel_rt_sigreturn;handler;leaf' $program signal 2000
	runs_under '_start;.*;main;shape_signal_stack;.*;handler;leaf' $program signal_stack 2000
	runs_under '_start;.*;main;shape_realigned;leaf' $program realigned 2000
done
runs_under '_start;.*;main;shape_vdso;clock_gettime;__kernel_clock_gettime' /opt/workloads/shapes vdso 2000
runs_under '_start;.*;main;shape_plt;strlen@plt' /opt/workloads/shapes plt 3000
LD_BIND_NOT=1 runs_under '_start;.*;main;shape_plt;[^;]+;[^;]+;' /opt/workloads/shapes plt 2000
runs_under '_start;.*;main;shape_kernel;read;.*;__arm64_sys_read_\[k\]' /opt/workloads/shapes kernel 2000
runs_under '_start;.*;main;shape_deep;(recurse;){400}leaf' /opt/workloads/shapes deep 2000 400
runs_under '^[^;]+;on_own_stack;leaf' /opt/workloads/contexts 2000
