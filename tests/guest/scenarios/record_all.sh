#!/bin/bash
# `record --all`, as the quick start runs it, sees a process that was already running.
# workloads: chain.c
# kernels: 5.10

systemd-run --quiet --collect --unit bystander /opt/workloads/chain 600000
trap 'systemctl stop bystander' EXIT

# A starved guest gets fewer timer ticks than its clock says, so this waits for ticks and not for time.
user_ticks() { awk '$1 == "cpu" { print $2 }' /proc/stat; }
has_ticked() { (($(user_ticks) >= $1)); }
retroprof record --all -F 99 -o all.rprof 2>messages &
eventually grep -q recording messages
eventually has_ticked $(($(user_ticks) + 200))
kill $! && wait $!

has_samples 20 '.stack[0] == "_start" and (.stack | index("chain_leaf"))' --store all.rprof --unit bystander
retroprof flame --store all.rprof -o all.svg
grep -q chain_leaf all.svg
