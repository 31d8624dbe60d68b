#!/bin/bash
# The service profiles the whole machine, and gives a unit's hot function with whole stacks.
# workloads: chain.c
# kernels: 5.10 6.1
# arm64: 6.12-16k

[[ $(property Type) == notify ]]
retroprof check

# Still running, so that the last minute holds its samples however slow the guest is.
systemd-run --quiet --collect --unit shop /opt/workloads/chain 600000
trap 'systemctl stop shop || true' EXIT

finds_hot_function() {
	retroprof top --since 1min --unit shop >top.txt && grep -m 1 -E 'chain_|main' top.txt | grep chain_leaf
}
eventually finds_hot_function

in_leaf='.stack | index("chain_leaf")'
eventually has_samples 60 "$in_leaf" --unit shop
systemctl stop shop
has_whole_chain --unit shop

# The rest of the machine is there too, kernel frames have names, and idle time is not stored.
has_samples 1 '.cgroup != "/system.slice/shop.service"'
retroprof export --format folded >folded.txt
grep -qE '(do_syscall_64|el0_svc)_\[k\]' folded.txt
if grep -E 'default_idle|native_safe_halt' folded.txt; then fail "idle time is stored"; fi

# Stopping is clean, and keeps the history.
[[ $(property NRestarts) == 0 ]]
systemctl stop retroprof
[[ $(property Result) == success ]]
has_samples 60 "$in_leaf" --unit shop
systemctl start retroprof
