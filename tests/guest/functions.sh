# What scripts in the guest share.
# shellcheck shell=bash

fail() {
	echo "FAILED: $*"
	exit 1
}

# What to read after a failure: whether a workload died, and what became of its samples.
describe_guest() {
	journalctl --no-pager -n 40 -u retroprof
	journalctl --no-pager -n 40
	retroprof status
	retroprof top --by unit,function --limit 40 --full
}

# Waits until a command succeeds. Emulation on a busy host is slow, so only a failure waits it out.
eventually() {
	local deadline=$((SECONDS + 600))
	until "$@"; do
		((SECONDS < deadline)) || fail "still not true after ten minutes: $*"
		sleep 3 # Under emulation, each try takes seconds from what it waits for.
	done
}

# usage: in_unit UNIT [SYSTEMD-RUN OPTION]... COMMAND...
# Runs a command to its end as the service UNIT.
in_unit() {
	systemd-run --quiet --wait --collect --unit "$@"
}

# usage: count_samples JQ-CONDITION [SELECTOR]...
count_samples() {
	retroprof export --format jsonl "${@:2}" | jq -n "[inputs | select($1)] | length"
}

# usage: has_samples COUNT JQ-CONDITION [SELECTOR]...
# Reads no further than it must: under emulation, jq takes minutes for a whole store.
has_samples() {
	local found
	found=$(jq -n "[limit($1; inputs | select($2))] | length" < <(retroprof export --format jsonl "${@:3}"))
	((found >= $1))
}

# usage: has_whole_chain [SELECTOR]...
# Whether the workload `chain` has samples in its leaf, and all of those are whole and named.
has_whole_chain() {
	retroprof export --format jsonl --match chain_leaf "$@" | jq -en '[inputs.stack | join(";")] |
		length >= 10 and all(test("^_start;.*;main;chain_outer;chain_middle;chain_leaf"))'
}

# usage: sample_chain_in UNIT [SELECTOR]...
# Runs the workload `chain` until it has 20 samples. CPU time promises none: while the host keeps a
# virtual CPU waiting, its timer's ticks merge but its clock goes on.
sample_chain_in() {
	systemd-run --quiet --collect --unit "$1" /opt/workloads/chain 600000
	eventually has_samples 20 '.stack | index("chain_leaf")' --unit "$@"
	systemctl stop "$1"
}

# usage: leads FUNCTION AMOUNT ERROR [SELECTOR]...
# Whether the program's function comes first in `top`, with that amount to within a share of it.
leads() {
	retroprof top --json --leaf own --idle hide "${@:4}" |
		jq -e --arg name "$1" ".rows[0] | debug | .function == \$name and (.self / $2 - 1 | fabs) < $3"
}

# usage: assert_rare FAILURES SAMPLES RATE WITHIN
# The host judges this line with assert_rare of tests/support/chance.py.
assert_rare() {
	echo "rare: $*"
}

# usage: assert_share HITS SAMPLES SHARE WITHIN
# Likewise, with assert_share.
assert_share() {
	echo "share: $*"
}

# usage: sum_stacks [FILE]
# The samples of folded stacks, which are far quicker to read than JSON.
sum_stacks() {
	awk '{ sum += $NF } END { print sum + 0 }' "$@"
}

# usage: has_stacks COUNT [SELECTOR]...
has_stacks() {
	(($(retroprof export --format folded "${@:2}" | sum_stacks) >= $1))
}

# usage: assert_whole RATE WITHIN [SELECTOR]...
# Incomplete stacks are as rare as that. It leaves all the stacks in stacks.txt.
assert_whole() {
	retroprof export --format folded "${@:3}" >stacks.txt
	grep -F '[incomplete]' stacks.txt | tee broken.txt || true
	assert_rare "$(sum_stacks broken.txt)" "$(sum_stacks stacks.txt)" "$1" "$2"
}

# usage: property NAME [UNIT]
property() {
	systemctl show --value -p "$1" "${2:-retroprof}"
}

export -f fail eventually in_unit count_samples has_samples has_whole_chain sample_chain_in leads assert_rare property
export -f assert_share sum_stacks has_stacks assert_whole

# usage: check_split UNIT SUFFIX CALLER LARGER SMALLER COMMAND...
# The service gives whole stacks of a command, and names its known split of three to one.
# The three functions' frames end in SUFFIX. The command runs until its input ends.
check_split() {
	local unit=$1 caller=$3$2 larger=$4$2 smaller=$5$2
	systemd-run --quiet --collect --unit "$unit" --working-directory /opt/workloads \
		bash -c 'sleep infinity | "$@"' - "${@:6}"
	# Under emulation, a runtime's first samples are stored before its files have been indexed.
	eventually has_stacks 20 --unit "$unit" --match "$smaller"
	local selection=(--unit "$unit" --since "@$EPOCHSECONDS")
	eventually has_stacks 1000 "${selection[@]}" --match "$caller"
	systemctl stop "$unit"
	assert_whole 0.003 0.02 "${selection[@]}"
	grep -E "^[^[]*;$caller;([^[]*;)?($larger|$smaller)" stacks.txt >both.txt
	grep -E ";$larger" both.txt >larger.txt
	assert_share "$(sum_stacks larger.txt)" "$(sum_stacks both.txt)" 0.75 0.1
}

# usage: names_in_run FUNCTION COMMAND...
# Runs a short command, and tells whether any such run so far has a sample with that name. Repeating
# it has a runtime as large as Node indexed, which under emulation a busy process would starve.
names_in_run() {
	in_unit warm-up "${@:2}"
	has_stacks 1 --unit warm-up --match "$1" 2>/dev/null
}

export -f check_split names_in_run

# A new service first indexes all that runs, which under emulation can take longer than a sample
# waits for its names. A program that is named has had its turn, and so have those before it.
await_first_indexes() {
	eventually names_in_run chain_leaf /opt/workloads/chain 100
}
