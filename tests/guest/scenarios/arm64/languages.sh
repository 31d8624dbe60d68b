#!/bin/bash
# The service gives whole stacks in each language, and names a known split of three to one.
# workloads: java/InlinedSplit.java java/Work.java perl php python ruby v8
# arm64: 6.1 6.12

# usage: check_split UNIT SUFFIX CALLER LARGER SMALLER COMMAND...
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

check_split python ' \(scenes.py\)' counted_split heavy light \
	python3 python/scenes.py counted_split
check_split ruby ' \(scenes.rb\)' split three_quarters one_quarter \
	ruby --disable-gems ruby/scenes.rb split
check_split php ' \(scenes.php\)' split three_quarters one_quarter \
	php8.2 -n -dzend_extension=opcache -dopcache.enable_cli=1 -dopcache.file_update_protection=0 \
	-dopcache.jit_buffer_size=32M php/scenes.php split
check_split perl ' \(scenes.pl\)' main::known_split main::three_quarters main::one_quarter \
	perl perl/scenes.pl known_split
check_split node ' \(scenes.cjs\)' split heavy light node v8/scenes.cjs split
check_split java '' InlinedSplit.both InlinedSplit.heavy InlinedSplit.light java InlinedSplit 6000000
has_samples 1 '.frames | any(.kind == "java-inlined")' --unit java --match InlinedSplit.light
